SHIM_FILES += \
	shim/process/children.c shim/process/children.h \
	shim/process/libraries.c \
	shim/process/start.c shim/process/start.h \
	shim/process/untraced.c shim/process/untraced.h
