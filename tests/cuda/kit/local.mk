KIT_CHECKS = $(call files_like,tests/cuda/kit/*.py)
EXTRA_DIST += tests/cuda/kit/run

.PHONY: gpu-kit check-gpu opsum-gpu-kit

if HAVE_CUBLAS
KIT_CHECKERS = $(GPU_CHECKERS) tests/cuda/runtime_job

EXTRA_PROGRAMS += tests/cuda/kit/opsum
tests_cuda_kit_opsum_SOURCES = viewer/cli/main.c
tests_cuda_kit_opsum_LDADD = libhost.a libcommon.a $(KIT_LIBS) $(CRYPTO_STATIC_LIBS) -lm -ldl
CLEANFILES += tests/cuda/kit/opsum opsum-gpu-kit.tar.gz
CLEAN_FOLDERS += opsum-gpu-kit

opsum-gpu-kit: all-local lib/libopsum.so tests/cuda/kit/opsum $(KIT_CHECKERS) $(FAKE_DRIVER)
	$(AM_V_GEN)rm -rf $@ && $(MKDIR_P) $@/bin $@/lib $@/checks $@/programs/no-driver
	$(AM_V_at)cp tests/cuda/kit/opsum $@/bin && cp -R lib/libopsum.so lib/opsum $@/lib
	$(AM_V_at)cp $(KIT_CHECKERS) $@/programs && cp $(FAKE_DRIVER) $@/programs/no-driver
	$(AM_V_at)cp $(addprefix $(srcdir)/,$(KIT_CHECKS) tests/support/harness.py) $@/checks
	$(AM_V_at)cp $(srcdir)/tests/cuda/kit/run $(srcdir)/LICENSE $@

check_DATA = opsum-gpu-kit.tar.gz
gpu-kit: opsum-gpu-kit.tar.gz
opsum-gpu-kit.tar.gz: opsum-gpu-kit
	$(AM_V_at)tar -czf $@ opsum-gpu-kit

check-gpu: opsum-gpu-kit
	opsum-gpu-kit/run $(CHECKS)
else
gpu-kit check-gpu:
	@echo 'this build lacks CUDA or cuBLAS; install the CUDA toolkit, and run configure again' >&2; exit 1
endif
