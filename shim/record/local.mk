SHIM_FILES += \
	shim/record/capture.c shim/record/capture.h \
	shim/record/choice.c shim/record/choice.h \
	shim/record/hashing.c shim/record/hashing.h \
	shim/record/late_cpu.c shim/record/late_cpu.h \
	shim/record/log_writer.c shim/record/log_writer.h \
	shim/record/numbers.c shim/record/numbers.h \
	shim/record/origin.c shim/record/origin.h \
	shim/record/scopes.c shim/record/scopes.h \
	shim/record/stacks.c shim/record/stacks.h \
	shim/record/steps.c shim/record/steps.h \
	shim/record/thread.c shim/record/thread.h \
	shim/record/watch.c shim/record/watch.h
