libhost_a_SOURCES += \
	viewer/diff/align.c viewer/diff/align.h \
	viewer/diff/by_step.c viewer/diff/by_step.h \
	viewer/diff/chains.c viewer/diff/chains.h \
	viewer/diff/compare.c viewer/diff/compare.h \
	viewer/diff/constant_shards.c viewer/diff/constant_shards.h \
	viewer/diff/coverage.c viewer/diff/coverage.h \
	viewer/diff/discrepancy.h \
	viewer/diff/ends.c viewer/diff/ends.h \
	viewer/diff/equal_calls.c viewer/diff/equal_calls.h \
	viewer/diff/equals.c viewer/diff/equals.h \
	viewer/diff/flow.c viewer/diff/flow.h \
	viewer/diff/ignore.c viewer/diff/ignore.h \
	viewer/diff/judge.c viewer/diff/judge.h \
	viewer/diff/keys.c viewer/diff/keys.h \
	viewer/diff/ledger.c viewer/diff/ledger.h \
	viewer/diff/literals.c viewer/diff/literals.h \
	viewer/diff/makers.c viewer/diff/makers.h \
	viewer/diff/mention.c viewer/diff/mention.h \
	viewer/diff/outcome.c viewer/diff/outcome.h \
	viewer/diff/overwritten.c viewer/diff/overwritten.h \
	viewer/diff/pairs.c viewer/diff/pairs.h \
	viewer/diff/partners.h \
	viewer/diff/pass.c viewer/diff/pass.h \
	viewer/diff/placement.c viewer/diff/placement.h \
	viewer/diff/pools.c viewer/diff/pools.h \
	viewer/diff/rank_reads.c viewer/diff/rank_reads.h \
	viewer/diff/results.c viewer/diff/results.h \
	viewer/diff/shared_reads.c viewer/diff/shared_reads.h \
	viewer/diff/similarity.c viewer/diff/similarity.h \
	viewer/diff/totals.c viewer/diff/totals.h \
	viewer/diff/unmatched.c viewer/diff/unmatched.h \
	viewer/diff/unseen.c viewer/diff/unseen.h \
	viewer/diff/values.c viewer/diff/values.h \
	viewer/diff/window.c viewer/diff/window.h

UNIT_TESTS += \
	tests/support/synthetic_trace.c tests/support/synthetic_trace.h \
	tests/viewer/diff/synthetic_diff.c tests/viewer/diff/synthetic_diff.h \
	tests/viewer/diff/align_test.c \
	tests/viewer/diff/compare_test.c \
	tests/viewer/diff/judge_test.c \
	tests/viewer/diff/overwritten_test.c \
	tests/viewer/diff/pair_log_test.c \
	tests/viewer/diff/results_test.c \
	tests/viewer/diff/totals_test.c

BENCHMARKS += bench-diff bench-ranks
.PHONY: bench-diff bench-ranks
bench-ranks: all
	$(RUN_BENCHMARK) $(srcdir)/tests/bench/ranks.py
bench-diff: all
	python3 $(srcdir)/tests/bench/diff.py bin/opsum
