libhost_a_SOURCES += \
	reference/ops/paddle/creation.c \
	reference/ops/paddle/elements.c \
	reference/ops/paddle/entries.c reference/ops/paddle/entries.h \
	reference/ops/paddle/forms.c \
	reference/ops/paddle/functions.c \
	reference/ops/paddle/images.c \
	reference/ops/paddle/indexing.c \
	reference/ops/paddle/layer.c \
	reference/ops/paddle/loss.c \
	reference/ops/paddle/movement.c \
	reference/ops/paddle/nn.c \
	reference/ops/paddle/normalization.c \
	reference/ops/paddle/optimizer.c \
	reference/ops/paddle/paddle.h \
	reference/ops/paddle/reduction.c \
	reference/ops/paddle/sorting.c \
	reference/ops/paddle/sparse.c \
	reference/ops/paddle/subscripts.c
