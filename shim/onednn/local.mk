SHIM_FILES += \
	shim/onednn/abi.h \
	shim/onednn/attached.c \
	shim/onednn/attrs.c \
	shim/onednn/copies.c shim/onednn/copies.h \
	shim/onednn/execute.c \
	shim/onednn/memory.c \
	shim/onednn/onednn.h \
	shim/onednn/operands.c \
	shim/onednn/primitive.c shim/onednn/primitive.h \
	shim/onednn/private.c shim/onednn/private.h \
	shim/onednn/quantisation.c

SHIM_EXPORT_LISTS += shim/onednn/exports.txt
