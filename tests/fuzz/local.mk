# Built by scripts/fuzz, with clang.
EXTRA_PROGRAMS += tests/log_fuzzer tests/trace_fuzzer
tests_log_fuzzer_SOURCES = tests/fuzz/log_fuzzer.c
tests_log_fuzzer_LDADD = $(HOST_LIBS)
tests_log_fuzzer_LDFLAGS = -fsanitize=fuzzer
tests_trace_fuzzer_SOURCES = tests/fuzz/trace_fuzzer.c
tests_trace_fuzzer_LDADD = $(HOST_LIBS)
tests_trace_fuzzer_LDFLAGS = -fsanitize=fuzzer
