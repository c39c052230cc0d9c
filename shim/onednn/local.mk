SHIM_FILES += \
	shim/onednn/abi.h \
	shim/onednn/attrs.c \
	shim/onednn/copies.c shim/onednn/copies.h \
	shim/onednn/execute.c \
	shim/onednn/memory.c \
	shim/onednn/onednn.h \
	shim/onednn/operands.c \
	shim/onednn/primitive.c shim/onednn/primitive.h

SHIM_EXPORT_LISTS += shim/onednn/exports.txt
