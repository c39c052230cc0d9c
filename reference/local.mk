REFERENCE_BODIES = \
	reference/bodies/bodies.h \
	reference/bodies/functions.h \
	reference/bodies/problem.h \
	reference/bodies/tally.h \
	reference/bodies/value.h

libviewer_a_SOURCES += $(REFERENCE_BODIES) \
	reference/backend.h \
	reference/check.c \
	reference/check.h \
	reference/cpu.c \
	reference/expression.c \
	reference/formula.c \
	reference/formula.h \
	reference/judge.c \
	reference/judge.h \
	reference/library.c \
	reference/node.h \
	reference/ops/activation.c \
	reference/ops/arithmetic.c \
	reference/ops/attention.c \
	reference/ops/common.c \
	reference/ops/common.h \
	reference/ops/convolution.c \
	reference/ops/creation.c \
	reference/ops/indexing.c \
	reference/ops/interpolation.c \
	reference/ops/loss.c \
	reference/ops/matmul.c \
	reference/ops/movement.c \
	reference/ops/normalization.c \
	reference/ops/onednn.c \
	reference/ops/onednn.h \
	reference/ops/onednn_attributes.c \
	reference/ops/onednn_rnn.c \
	reference/ops/optimizer.c \
	reference/ops/paddle.h \
	reference/ops/paddle_elements.c \
	reference/ops/paddle_layers.c \
	reference/ops/paddle_movement.c \
	reference/ops/paddle_reduction.c \
	reference/ops/pooling.c \
	reference/ops/recurrent.c \
	reference/ops/reduction.c \
	reference/ops/resize.c \
	reference/ops/window.c \
	reference/ops/window.h \
	reference/plan.c \
	reference/plan.h \
	reference/sample.c \
	reference/sample.h \
	reference/stage.c \
	reference/stage.h \
	reference/stencil.c \
	reference/table.c \
	reference/table.h \
	reference/view.c

# A row of the table leaves out the columns that it does not need.
reference/ops/%.$(OBJEXT): AM_CFLAGS += -Wno-missing-field-initializers

check_PROGRAMS += tests/list_ops
tests_list_ops_SOURCES = tests/reference/list_ops.c
tests_list_ops_LDADD = $(VIEWER_LIBS)

UNIT_TESTS += tests/reference/check_test.c tests/reference/sample_test.c
