libviewer_a_SOURCES += \
	viewer/report/atlas.c viewer/report/atlas.h \
	viewer/report/diff_text.c viewer/report/diff_text.h \
	viewer/report/html.c viewer/report/html.h \
	viewer/report/json.c viewer/report/json.h \
	viewer/report/phrases.c viewer/report/phrases.h \
	viewer/report/progress.c viewer/report/progress.h \
	viewer/report/show_text.c viewer/report/show_text.h \
	viewer/report/terminal.c viewer/report/terminal.h

EMBEDDED += \
	viewer/report/atlas.sql \
	viewer/report/common.js \
	viewer/report/ops.js \
	viewer/report/page.css \
	viewer/report/page.html \
	viewer/report/page.js \
	viewer/report/plot.js

UNIT_TESTS += tests/viewer/report/progress_test.c tests/viewer/report/terminal_test.c

BENCHMARKS += bench-report
.PHONY: bench-report
bench-report: all
	OPSUM_TEST_BUILD=$(abs_builddir) python3 $(srcdir)/tests/bench/report.py
