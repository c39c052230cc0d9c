libhost_a_SOURCES += \
	reference/ops/onednn/attributes.c \
	reference/ops/onednn/layer.c \
	reference/ops/onednn/onednn.c \
	reference/ops/onednn/onednn.h \
	reference/ops/onednn/pooling.c \
	reference/ops/onednn/quantisation.c \
	reference/ops/onednn/rnn.c
