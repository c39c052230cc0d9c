libhost_a_SOURCES += \
	viewer/diff/align.c viewer/diff/align.h \
	viewer/diff/compare.c viewer/diff/compare.h \
	viewer/diff/judge.c viewer/diff/judge.h \
	viewer/diff/keys.c viewer/diff/keys.h \
	viewer/diff/rank_reads.c viewer/diff/rank_reads.h \
	viewer/diff/similarity.c viewer/diff/similarity.h \
	viewer/diff/values.c viewer/diff/values.h \
	viewer/diff/window.c viewer/diff/window.h

BENCHMARKS += bench-diff
.PHONY: bench-diff
bench-diff: all
	python3 $(srcdir)/tests/bench/diff.py bin/opsum
