libcommon_a_SOURCES += \
	core/debug.c core/debug.h \
	core/dtype.c core/dtype.h \
	core/element.h \
	core/elf.c core/elf.h \
	core/embed.h \
	core/error.c core/error.h \
	core/hints.h \
	core/indexing_ops.h \
	core/layer.c core/layer.h \
	core/log.c core/log.h \
	core/op.c core/op.h \
	core/options.h \
	core/portable.h \
	core/process.c core/process.h \
	core/record.h \
	core/summary.h \
	core/tensor.c core/tensor.h \
	core/thread.c core/thread.h

libhost_a_SOURCES += \
	core/cursor.c core/cursor.h \
	core/memory.c core/memory.h \
	core/utf8.c core/utf8.h

UNIT_TESTS += \
	tests/core/cursor_test.c tests/core/elf_test.c tests/core/tensor_test.c tests/core/utf8_test.c
