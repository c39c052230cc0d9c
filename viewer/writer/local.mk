libviewer_a_SOURCES += \
	viewer/writer/assembly.c viewer/writer/assembly.h \
	viewer/writer/command_line.c viewer/writer/command_line.h \
	viewer/writer/feed.c viewer/writer/feed.h \
	viewer/writer/manners.c viewer/writer/manners.h \
	viewer/writer/output_path.c viewer/writer/output_path.h \
	viewer/writer/processes.c viewer/writer/processes.h \
	viewer/writer/pump.c viewer/writer/pump.h \
	viewer/writer/spool.c viewer/writer/spool.h \
	viewer/writer/stragglers.c viewer/writer/stragglers.h \
	viewer/writer/symbols.c viewer/writer/symbols.h \
	viewer/writer/writer.c viewer/writer/writer.h

EMBEDDED += viewer/writer/feed.sql viewer/writer/processes.sql
