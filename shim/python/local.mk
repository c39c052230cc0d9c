SHIM_FILES += shim/python/attach.c shim/python/attach.h

nobase_dist_adapter_DATA += \
	shim/python/attributes.h \
	shim/python/build.sh \
	shim/python/calls.c shim/python/calls.h \
	shim/python/code_facts.c shim/python/code_facts.h \
	shim/python/frames.c shim/python/frames.h \
	shim/python/frameworks.c shim/python/frameworks.h \
	shim/python/gil.h \
	shim/python/modules.c shim/python/modules.h \
	shim/python/naming.c shim/python/naming.h \
	shim/python/parameters.c shim/python/parameters.h \
	shim/python/stack.h
