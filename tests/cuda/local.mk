EXTRA_DIST += tests/cuda/job_kernels.cu tests/cuda/runtime_job.cu

.PHONY: cuda-threads

if HAVE_CUDA
FAKE_CFLAGS = $(AM_CFLAGS) -fvisibility=default -fno-strict-aliasing
FAKE_DRIVER = tests/cuda/fake/libcuda.so.1

# The driver is linked by its name alone, so these programs run on a real one too.
GPU_CHECKERS = tests/cuda/digest_check tests/cuda/digest_rate \
	tests/cuda/plain_job tests/cuda/count_launches.so
check_PROGRAMS += $(GPU_CHECKERS) tests/cuda/fake/libcuda.so.1 tests/cuda/fake/libcupti.so.13

tests_cuda_fake_libcuda_so_1_SOURCES = tests/cuda/fake/context.c tests/cuda/fake/fake.h \
	tests/cuda/fake/kernels.c tests/cuda/fake/memory.c tests/cuda/fake/streams.c
tests_cuda_fake_libcuda_so_1_CFLAGS = $(FAKE_CFLAGS)
tests_cuda_fake_libcuda_so_1_LDFLAGS = -shared -Wl,-soname,libcuda.so.1,-Bsymbolic-functions
tests_cuda_fake_libcuda_so_1_LDADD = -lm -ldl

tests_cuda_fake_libcupti_so_13_SOURCES = tests/cuda/fake/cupti.c
tests_cuda_fake_libcupti_so_13_CFLAGS = $(FAKE_CFLAGS)
tests_cuda_fake_libcupti_so_13_LDFLAGS = -shared -Wl,-soname,libcupti.so.13
tests_cuda_fake_libcupti_so_13_LDADD = $(FAKE_DRIVER)

tests_cuda_digest_check_SOURCES = tests/cuda/digest_check.c tests/cuda/check.h tests/cuda/stream.h
tests_cuda_digest_check_LDADD = libhost.a libcommon.a $(CRYPTO_STATIC_LIBS) $(FAKE_DRIVER) -lm

tests_cuda_digest_rate_SOURCES = tests/cuda/digest_rate.c
tests_cuda_digest_rate_LDADD = $(tests_cuda_digest_check_LDADD)

tests_cuda_plain_job_SOURCES = tests/cuda/plain_job.c tests/cuda/job_kernels.h
tests_cuda_plain_job_LDADD = $(FAKE_DRIVER)
tests/cuda/plain_job.$(OBJEXT): tests/cuda/job_kernels.fatbin
tests/cuda/job_kernels.fatbin: tests/cuda/job_kernels.h

check_PROGRAMS += tests/cuda/threads_job
tests_cuda_threads_job_SOURCES = tests/cuda/threads_job.c
tests_cuda_threads_job_LDADD = $(FAKE_DRIVER)
tests/cuda/threads_job.$(OBJEXT): tests/cuda/job_kernels.fatbin
# For scripts/sanitize, which also names it in a build without CUDA.
cuda-threads: tests/cuda/threads_job tests/cuda/fake/libcupti.so.13

TOOLKIT_PATHS = $(foreach folder,lib64 extras/CUPTI/lib64,-L$(CUDA_ROOT)/$(folder) \
	-Xlinker -rpath -Xlinker $(CUDA_ROOT)/$(folder))

tests_cuda_count_launches_so_SOURCES = tests/cuda/count_launches.c
tests_cuda_count_launches_so_LDFLAGS = -shared $(TOOLKIT_PATHS)
tests_cuda_count_launches_so_LDADD = -lcupti

if HAVE_CUBLAS
check_SCRIPTS = tests/cuda/runtime_job
tests/cuda/runtime_job: tests/cuda/runtime_job.cu tests/cuda/job_kernels.cu tests/cuda/job_kernels.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		$(NVCC) $(NVCCFLAGS) -I$(srcdir) --cudart static -o $@ $< $(TOOLKIT_PATHS) -lcublas

if HAVE_CUDNN
if HAVE_NCCL
check_PROGRAMS += tests/cuda/fake/libraries.so
tests_cuda_fake_libraries_so_SOURCES = tests/cuda/fake/libraries.c
tests_cuda_fake_libraries_so_CFLAGS = $(FAKE_CFLAGS)
tests_cuda_fake_libraries_so_LDFLAGS = -shared -Wl,--no-as-needed $(TOOLKIT_PATHS)
tests_cuda_fake_libraries_so_LDADD = $(FAKE_DRIVER) -lcublasLt
endif
endif
endif

CLEANFILES += tests/cuda/job_kernels.fatbin tests/cuda/runtime_job
endif

include tests/cuda/kit/local.mk
