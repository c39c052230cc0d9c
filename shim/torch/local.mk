SHIM_FILES += shim/torch/attach.c shim/torch/attach.h shim/torch/op_rules.c

nobase_dist_adapter_DATA += \
	shim/torch/adapter.cpp \
	shim/torch/attrs.hpp \
	shim/torch/build.sh \
	shim/torch/entry.h \
	shim/torch/hidden_arguments.hpp \
	shim/torch/host.hpp \
	shim/torch/inductor/adapter.py \
	shim/torch/inductor/attach.hpp \
	shim/torch/inductor/exports.hpp \
	shim/torch/inductor/fusion.py \
	shim/torch/inductor/fx_graph.py \
	shim/torch/inductor/hooks.py \
	shim/torch/inductor/kernel.hpp \
	shim/torch/inductor/labels.py \
	shim/torch/inductor/native.hpp \
	shim/torch/inductor/origins.py \
	shim/torch/inductor/signatures.py \
	shim/torch/inductor/sites.hpp \
	shim/torch/inductor/start.py \
	shim/torch/inductor/user_graph.py \
	shim/torch/inductor/wrapper.py \
	shim/torch/names.hpp \
	shim/torch/nested.hpp \
	shim/torch/nested_tensor.hpp \
	shim/torch/op.hpp \
	shim/torch/op_rules.h \
	shim/torch/operand.hpp \
	shim/torch/schema.hpp \
	shim/torch/slices.hpp \
	shim/torch/steps_only.hpp \
	shim/torch/workers.hpp
