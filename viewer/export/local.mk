libhost_a_SOURCES += \
	viewer/export/arrays.c \
	viewer/export/common.c \
	viewer/export/csv.c \
	viewer/export/dot.c \
	viewer/export/export.h \
	viewer/export/paddle_md5.c \
	viewer/export/perfetto.c
