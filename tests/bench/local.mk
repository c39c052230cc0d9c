RUN_BENCHMARK = OPSUM_TEST_BUILD=$(abs_builddir) python3

BENCHMARKS += bench-overhead bench-long-run
.PHONY: bench-overhead bench-long-run
bench-overhead: all
	$(RUN_BENCHMARK) $(srcdir)/tests/bench/overhead.py
bench-long-run: all
	$(RUN_BENCHMARK) $(srcdir)/tests/bench/long_run.py 12500
	$(RUN_BENCHMARK) $(srcdir)/tests/bench/long_run.py 100000 --keep-steps 5

BENCHMARKS += bench-proportion
.PHONY: bench-proportion
bench-proportion: all
	$(RUN_BENCHMARK) $(srcdir)/tests/bench/proportion.py

BENCHMARKS += bench-planted
.PHONY: bench-planted
bench-planted: all
	$(RUN_BENCHMARK) $(srcdir)/tests/bench/planted.py bin/opsum
