# The subcommands.
libviewer_a_SOURCES += \
	viewer/diff.c viewer/doctor.c viewer/export.c viewer/record.c viewer/repeat.c \
	viewer/repro.c viewer/show.c viewer/verify.c viewer/write.c
EMBEDDED += \
	viewer/help/diff.txt viewer/help/doctor.txt viewer/help/export.txt viewer/help/record.txt \
	viewer/help/repeat.txt viewer/help/repro.txt viewer/help/show.txt viewer/help/verify.txt

# What they share.
libviewer_a_SOURCES += \
	viewer/command.c viewer/command.h \
	viewer/describe.c viewer/describe.h \
	viewer/files.c viewer/files.h \
	viewer/install.c viewer/install.h \
	viewer/job.c viewer/job.h \
	viewer/limits.c viewer/limits.h \
	viewer/next.c viewer/next.h \
	viewer/process_choice.c viewer/process_choice.h \
	viewer/record_options.c viewer/record_options.h \
	viewer/roster.c viewer/roster.h \
	viewer/run.c viewer/run.h
EMBEDDED += viewer/describe.sql viewer/limits.sql viewer/roster.sql

include viewer/diff/local.mk
include viewer/doctor/local.mk
include viewer/export/local.mk
include viewer/inspect/local.mk
include viewer/report/local.mk
include viewer/verify/local.mk
include viewer/writer/local.mk
