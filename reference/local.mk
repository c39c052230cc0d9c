REFERENCE_KERNELS = \
	reference/kernels/accumulator.h \
	reference/kernels/functions.h \
	reference/kernels/kernel_spec.h \
	reference/kernels/kernels.h \
	reference/kernels/value.h

libhost_a_SOURCES += $(REFERENCE_KERNELS)

libhost_a_SOURCES += \
	reference/backend.h \
	reference/check.c reference/check.h \
	reference/cpu.c \
	reference/judge.c reference/judge.h \
	reference/sample.c reference/sample.h

libhost_a_SOURCES += \
	reference/graph/expression.c \
	reference/graph/node.h \
	reference/graph/plan.c reference/graph/plan.h \
	reference/graph/stage.c reference/graph/stage.h \
	reference/graph/stencil.c \
	reference/graph/view.c

libhost_a_SOURCES += \
	reference/formula/builtins.c \
	reference/formula/parser.c reference/formula/parser.h

libhost_a_SOURCES += \
	reference/ops/common.c reference/ops/common.h \
	reference/ops/resize.c \
	reference/ops/table.c reference/ops/table.h \
	reference/ops/window.c reference/ops/window.h

libhost_a_SOURCES += \
	reference/ops/torch/activation.c \
	reference/ops/torch/arithmetic.c \
	reference/ops/torch/attention.c \
	reference/ops/torch/convolution.c \
	reference/ops/torch/creation.c \
	reference/ops/torch/indexing.c \
	reference/ops/torch/interpolation.c \
	reference/ops/torch/loss.c \
	reference/ops/torch/matmul.c \
	reference/ops/torch/movement.c \
	reference/ops/torch/normalization.c \
	reference/ops/torch/optimizer.c \
	reference/ops/torch/pooling.c \
	reference/ops/torch/recurrent.c \
	reference/ops/torch/reduction.c

libhost_a_SOURCES += \
	reference/ops/paddle/elements.c \
	reference/ops/paddle/layers.c \
	reference/ops/paddle/movement.c \
	reference/ops/paddle/paddle.h \
	reference/ops/paddle/reduction.c

libhost_a_SOURCES += \
	reference/ops/onednn/attributes.c \
	reference/ops/onednn/onednn.c reference/ops/onednn/onednn.h \
	reference/ops/onednn/rnn.c

# A row of the table leaves out the columns that it does not need.
reference/ops/%.$(OBJEXT): AM_CFLAGS += -Wno-missing-field-initializers

check_PROGRAMS += tests/list_ops
tests_list_ops_SOURCES = tests/reference/list_ops.c
tests_list_ops_LDADD = $(HOST_LIBS)

UNIT_TESTS += tests/reference/check_test.c tests/reference/sample_test.c
