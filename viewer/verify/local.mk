libviewer_a_SOURCES += \
	viewer/verify/arbiter.c viewer/verify/arbiter.h \
	viewer/verify/bundle.c viewer/verify/bundle.h \
	viewer/verify/intake.c viewer/verify/intake.h \
	viewer/verify/npy.c viewer/verify/npy.h \
	viewer/verify/outcome.c viewer/verify/outcome.h \
	viewer/verify/survey.c viewer/verify/survey.h \
	viewer/verify/survey_text.c viewer/verify/survey_text.h

EMBEDDED += \
	viewer/verify/intake.sql viewer/verify/repro.py viewer/verify/repro.sql viewer/verify/survey.sql

BENCHMARKS += bench-verify
.PHONY: bench-verify
bench-verify: all
	OPSUM_TEST_BUILD=$(abs_builddir) python3 $(srcdir)/tests/bench/verify.py
