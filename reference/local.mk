REFERENCE_KERNELS = \
	reference/kernels/accumulator.h \
	reference/kernels/functions.h \
	reference/kernels/kernel_spec.h \
	reference/kernels/kernels.h \
	reference/kernels/special.h \
	reference/kernels/value.h

libhost_a_SOURCES += $(REFERENCE_KERNELS)

libhost_a_SOURCES += \
	reference/backend.h \
	reference/bound_width.c reference/bound_width.h \
	reference/check.c reference/check.h \
	reference/cpu.c \
	reference/judge.c reference/judge.h \
	reference/list_items.c reference/list_items.h \
	reference/sample.c reference/sample.h

libhost_a_SOURCES += \
	reference/graph/attr.c reference/graph/attr.h \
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
	reference/ops/ctc.c reference/ops/ctc.h \
	reference/ops/forms.c reference/ops/forms.h \
	reference/ops/formulas.h \
	reference/ops/fourier.c reference/ops/fourier.h \
	reference/ops/ldl.c \
	reference/ops/order.c reference/ops/order.h \
	reference/ops/places.c reference/ops/places.h \
	reference/ops/residual.c reference/ops/residual.h \
	reference/ops/resize.c \
	reference/ops/sampling.c reference/ops/sampling.h \
	reference/ops/sparse.c reference/ops/sparse.h \
	reference/ops/spectrum.c \
	reference/ops/table.c reference/ops/table.h \
	reference/ops/window.c reference/ops/window.h

include reference/ops/onednn/local.mk
include reference/ops/onnxruntime/local.mk
include reference/ops/paddle/local.mk
include reference/ops/tensorflow/local.mk
include reference/ops/torch/local.mk

# A row of the table leaves out the columns that it does not need.
reference/ops/%.$(OBJEXT): AM_CFLAGS += -Wno-missing-field-initializers

check_PROGRAMS += tests/list_ops
tests_list_ops_SOURCES = tests/reference/list_ops.c
tests_list_ops_LDADD = $(HOST_LIBS)

UNIT_TESTS += \
	tests/reference/check_test.c \
	tests/reference/formula/parser_test.c \
	tests/reference/sample_test.c
