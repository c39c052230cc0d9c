libcommon_a_SOURCES += \
	kernels/digest/canonical.h \
	kernels/digest/digest.c kernels/digest/digest.h \
	kernels/digest/float_state.h \
	kernels/digest/gather.c kernels/digest/gather.h \
	kernels/digest/kept_tiles.c kernels/digest/kept_tiles.h \
	kernels/digest/kernels.c kernels/digest/kernels.h \
	kernels/digest/md5_steps.h \
	kernels/digest/pass.c kernels/digest/pass.h \
	kernels/digest/portable.c \
	kernels/digest/tile_reader.c kernels/digest/tile_reader.h \
	kernels/digest/scratch.c kernels/digest/scratch.h \
	kernels/digest/sketch.h \
	kernels/digest/totals.c kernels/digest/totals.h \
	kernels/digest/tree.c kernels/digest/tree.h

if HOST_X86_64
libcommon_a_SOURCES += \
	kernels/digest/avx2/avx2.h \
	kernels/digest/avx2/decode.c \
	kernels/digest/avx2/md5.c \
	kernels/digest/avx2/round.c \
	kernels/digest/avx2/statistics.c \
	kernels/digest/avx2/transpose.c \
	kernels/digest/avx512/avx512.h \
	kernels/digest/avx512/buckets.h \
	kernels/digest/avx512/md5.c \
	kernels/digest/avx512/round.c \
	kernels/digest/avx512/statistics.c
endif

GPU_DIGEST_BODIES = kernels/digest/cuda/device.h kernels/digest/cuda/job.h \
	kernels/digest/cuda/load.h kernels/digest/cuda/statistics.h kernels/digest/cuda/tiles.h
EXTRA_DIST += kernels/digest/cuda/kernels.cu

if HAVE_CUDA
libcommon_a_SOURCES += $(GPU_DIGEST_BODIES) \
	core/cuda_driver.c core/cuda_driver.h \
	kernels/digest/cuda/arena.c kernels/digest/cuda/arena.h \
	kernels/digest/cuda/batch.c kernels/digest/cuda/batch.h \
	kernels/digest/cuda/driver_task.c kernels/digest/cuda/driver_task.h \
	kernels/digest/cuda/gpu_digest.c kernels/digest/cuda/gpu_digest.h \
	kernels/digest/cuda/group_memory.c kernels/digest/cuda/group_memory.h \
	kernels/digest/cuda/pending.c kernels/digest/cuda/pending.h \
	kernels/digest/cuda/source.c kernels/digest/cuda/source.h \
	kernels/digest/cuda/context_state.c kernels/digest/cuda/context_state.h

# Without fused multiply-add a device rounds as the host does. Uncompressed, the PTX can be read by
# the tests' fake driver.
%.fatbin: %.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(NVCCFLAGS) -I$(srcdir) --fmad=false --no-compress \
		$(if $(WERROR),--Werror all-warnings) --fatbin -o $@ $<

kernels/digest/cuda/context_state.$(OBJEXT): kernels/digest/cuda/kernels.fatbin
kernels/digest/cuda/kernels.fatbin: $(GPU_DIGEST_BODIES) core/dtype.h core/element.h core/summary.h \
	kernels/digest/canonical.h kernels/digest/md5_steps.h kernels/digest/sketch.h \
	kernels/digest/totals.h
CLEANFILES += kernels/digest/cuda/kernels.fatbin
endif

libhost_a_SOURCES += kernels/digest/sketch.c

# The digest as a library that the tests call from Python.
check_PROGRAMS += tests/digest_probe.so
tests_digest_probe_so_SOURCES = tests/kernels/digest/probe.c
tests_digest_probe_so_LDFLAGS = -shared
tests_digest_probe_so_LDADD = libhost.a libcommon.a $(CRYPTO_STATIC_LIBS) -lm

UNIT_TESTS += tests/kernels/digest/digest_test.c

EXTRA_PROGRAMS += tests/bench/digest
tests_bench_digest_SOURCES = tests/bench/digest.c
tests_bench_digest_LDADD = libcommon.a $(CRYPTO_STATIC_LIBS)
CLEANFILES += tests/bench/digest

BENCHMARKS += bench-digest
.PHONY: bench-digest
bench-digest: tests/bench/digest
	tests/bench/digest
