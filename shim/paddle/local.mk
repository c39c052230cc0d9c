SHIM_FILES += shim/paddle/attach.c shim/paddle/attach.h

nobase_dist_adapter_DATA += \
	shim/paddle/adapter.cpp \
	shim/paddle/attached.hpp \
	shim/paddle/attrs.hpp \
	shim/paddle/build.sh \
	shim/paddle/entry.h \
	shim/paddle/names.hpp \
	shim/paddle/objects.hpp \
	shim/paddle/onednn_layout.hpp \
	shim/paddle/operands.hpp \
	shim/paddle/ops.hpp \
	shim/paddle/programs/attrs.hpp \
	shim/paddle/programs/callstack.hpp \
	shim/paddle/programs/descriptions.hpp \
	shim/paddle/programs/executor.hpp \
	shim/paddle/programs/instructions.hpp \
	shim/paddle/programs/layer_paths.hpp \
	shim/paddle/programs/origins.hpp \
	shim/paddle/programs/programs.hpp \
	shim/paddle/programs/python_object.hpp \
	shim/paddle/programs/statements.hpp \
	shim/paddle/scopes.hpp \
	shim/paddle/signature.hpp \
	shim/paddle/streams.hpp \
	shim/paddle/traced_op.hpp \
	shim/paddle/traits.hpp

EXTRA_DIST += examples/train_paddle.py tests/cuda/fake/paddle.cpp

# An interpreter that has Paddle.
PYTHON_WITH_PADDLE = $(HOME)/.cache/opsum-test/paddle/bin/python

BENCHMARKS += bench-paddle
.PHONY: bench-paddle
bench-paddle: all
	$(PYTHON_WITH_PADDLE) $(srcdir)/tests/bench/paddle_cost.py bin/opsum
