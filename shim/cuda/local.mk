SHIM_FILES += shim/cuda/layer.h
EXTRA_DIST += shim/cuda/exports.txt shim/cuda/cublas_exports.txt shim/cuda/cudnn_exports.txt \
	shim/cuda/nccl_exports.txt

if HAVE_CUDA
SHIM_FILES += \
	shim/cuda/allocations.c shim/cuda/allocations.h \
	shim/cuda/attach.c shim/cuda/attach.h \
	shim/cuda/cupti_search.c shim/cuda/cupti_search.h \
	shim/cuda/graphs.c shim/cuda/graphs.h \
	shim/cuda/interpose.c shim/cuda/interpose.h \
	shim/cuda/launch.c \
	shim/cuda/layer.c \
	shim/cuda/ops.c shim/cuda/ops.h \
	shim/cuda/parameters.c shim/cuda/parameters.h \
	shim/cuda/raw.c shim/cuda/raw.h \
	shim/cuda/settings.c shim/cuda/settings.h \
	shim/cuda/redirect.c shim/cuda/redirect.h \
	shim/cuda/signature.c shim/cuda/signature.h \
	shim/cuda/symbols.c shim/cuda/symbols.h \
	shim/cuda/thunks.c shim/cuda/thunks.h \
	shim/cuda/transfer.c
SHIM_EXPORT_LISTS += shim/cuda/exports.txt
# Only for the demangler, which is plain C.
CUDA_SHIM_LIBS = -l:libsupc++.a
endif

if HAVE_CUBLAS
SHIM_FILES += shim/cuda/cublas.c shim/cuda/cublas_lt.c shim/cuda/gemm.c shim/cuda/gemm.h
SHIM_EXPORT_LISTS += shim/cuda/cublas_exports.txt
endif

if HAVE_CUDNN
SHIM_FILES += shim/cuda/cudnn.c shim/cuda/cudnn_facts.c shim/cuda/cudnn_facts.h
SHIM_EXPORT_LISTS += shim/cuda/cudnn_exports.txt
endif

if HAVE_NCCL
SHIM_FILES += shim/cuda/nccl.c
SHIM_EXPORT_LISTS += shim/cuda/nccl_exports.txt
endif
