#include "kernels/digest/cuda/arena.h"
#include "tests/cuda/fake/fake.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_RANGES = 1024, GUARD_BYTES = 1 << 16, JUNK_BYTES = 1 << 19 };

/* No address is used twice, so a use after free faults. */
static struct range {
    CUdeviceptr base;
    size_t size;
    int device;
    bool is_pinned, is_live;
} ranges[MAX_RANGES];
static int range_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add_range(struct range range) {
    pthread_mutex_lock(&lock);
    range.device = fake_context()->device;
    ranges[range_count++] = range;
    pthread_mutex_unlock(&lock);
}

static struct range *range_of(CUdeviceptr address) {
    struct range *found = NULL;
    pthread_mutex_lock(&lock);
    for (struct range *range = ranges; range < ranges + range_count; range++) {
        found = range->is_live && address - range->base < range->size ? range : found;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void fake_open_memory(bool open) {
    pthread_mutex_lock(&lock);
    for (const struct range *range = ranges; range < ranges + range_count; range++) {
        if (!range->is_pinned) {
            mprotect((void *)range->base, range->size,
                     open && range->is_live ? PROT_READ | PROT_WRITE : PROT_NONE);
        }
    }
    pthread_mutex_unlock(&lock);
}

static CUresult reserve(CUdeviceptr *base, size_t size) {
    void *memory =
        mmap(NULL, size + GUARD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || (size == ARENA_BYTES && fake_has_fault("scarce-memory"))) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memset(memory, 1 + getpid() % 255, size < JUNK_BYTES ? size : JUNK_BYTES);
    mprotect(memory, size + GUARD_BYTES, PROT_NONE);
    *base = (CUdeviceptr)memory;
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *base, size_t size) {
    CUresult result = fake_unsafe_call();
    result = result ? result : reserve(base, size);
    if (result == CUDA_SUCCESS) {
        add_range((struct range){.base = *base, .size = size, .is_live = true});
    }
    return result;
}

static void release(const void *base) {
    struct range *range = range_of(*(const CUdeviceptr *)base);
    pthread_mutex_lock(&lock);
    range->is_live = false;
    pthread_mutex_unlock(&lock);
}

static CUresult release_now(CUdeviceptr base) {
    fake_settle();
    release(&base);
    return CUDA_SUCCESS;
}

static CUresult grant(CUdeviceptr base, size_t size) {
    if (!range_of(base)) {
        add_range((struct range){.base = base, .size = size, .is_live = true});
    }
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    REPORTED(cuMemAlloc_v2, NULL, allocate(dptr, bytesize), dptr, bytesize);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags) {
    REPORTED(cuMemAllocManaged, NULL, allocate(dptr, bytesize), dptr, bytesize, flags);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
    REPORTED(cuMemAllocAsync, NULL, allocate(dptr, bytesize), dptr, bytesize, hStream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream) {
    REPORTED(cuMemAllocFromPoolAsync, NULL, allocate(dptr, bytesize), dptr, bytesize, pool,
             hStream);
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned ElementSizeBytes) {
    REPORTED(cuMemAllocPitch_v2, NULL,
             allocate(dptr, (*pPitch = (WidthInBytes + 511) / 512 * 512) * Height), dptr, pPitch,
             WidthInBytes, Height, ElementSizeBytes);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    return alignment || addr || flags ? CUDA_ERROR_NOT_SUPPORTED : reserve(ptr, size);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    REPORTED(cuMemSetAccess, NULL, grant(ptr, size), ptr, size, desc, count);
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    REPORTED(cuMemUnmap, NULL, release_now(ptr), ptr, size);
}

CUresult cuMemFree(CUdeviceptr dptr) { REPORTED(cuMemFree_v2, NULL, release_now(dptr), dptr); }

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    REPORTED(cuMemFreeAsync, NULL, fake_enqueue(hStream, release, &dptr, sizeof dptr), dptr,
             hStream);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags) {
    if (fake_has_fault("no-pinning")) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult result =
        Flags & CU_MEMHOSTREGISTER_DEVICEMAP ? fake_unsafe_call() : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_SUCCESS) {
        add_range((struct range){
            .base = (CUdeviceptr)p, .size = bytesize, .is_pinned = true, .is_live = true});
    }
    return result;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags) {
    *pdptr = (CUdeviceptr)p;
    return !Flags && range_of(*pdptr) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    const struct range *range = range_of(ptr);
    if (!range) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *(int *)data = attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? range->device
                   : range->is_pinned                               ? CU_MEMORYTYPE_HOST
                                                                    : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}

struct copy {
    CUdeviceptr to, from;
    size_t width, height, to_pitch, from_pitch;
    void *staged;
};

static void run_copy(const void *payload) {
    const struct copy *copy = payload;
    for (size_t row = 0; row < copy->height; row++) {
        memcpy((void *)(copy->to + row * copy->to_pitch),
               (const void *)(copy->from + row * copy->from_pitch), copy->width);
    }
    free(copy->staged);
}

/* Pageable memory is read at once. */
static CUresult queue_copy(struct copy copy, CUstream stream, bool waits) {
    CUdeviceptr last = (copy.height - 1) * copy.to_pitch + copy.width - 1;
    if (range_of(copy.to) ? range_of(copy.to) != range_of(copy.to + last) : !range_of(copy.from)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (!range_of(copy.from)) {
        size_t size = (copy.height - 1) * copy.from_pitch + copy.width;
        copy.staged = memcpy(malloc(size), (const void *)copy.from, size);
        copy.from = (CUdeviceptr)copy.staged;
    }
    CUresult result = fake_enqueue(stream, run_copy, &copy, sizeof copy);
    return result || !waits ? result : cuStreamSynchronize(stream);
}

#define LINE(destination, source)                                                                  \
    (struct copy) {                                                                                \
        .to = (CUdeviceptr)(destination), .from = (CUdeviceptr)(source), .width = ByteCount,       \
        .height = 1                                                                                \
    }

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    REPORTED(cuMemcpyHtoD_v2, NULL, queue_copy(LINE(dstDevice, srcHost), NULL, true), dstDevice,
             srcHost, ByteCount);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    REPORTED(cuMemcpyDtoH_v2, NULL, queue_copy(LINE(dstHost, srcDevice), NULL, true), dstHost,
             srcDevice, ByteCount);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    REPORTED(cuMemcpyHtoDAsync_v2, NULL, queue_copy(LINE(dstDevice, srcHost), hStream, false),
             dstDevice, srcHost, ByteCount, hStream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    REPORTED(cuMemcpyDtoDAsync_v2, NULL, queue_copy(LINE(dstDevice, srcDevice), hStream, false),
             dstDevice, srcDevice, ByteCount, hStream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream) {
    struct copy copy = {pCopy->dstDevice + pCopy->dstY * pCopy->dstPitch + pCopy->dstXInBytes,
                        pCopy->srcDevice + pCopy->srcY * pCopy->srcPitch + pCopy->srcXInBytes,
                        pCopy->WidthInBytes,
                        pCopy->Height,
                        pCopy->dstPitch,
                        pCopy->srcPitch,
                        NULL};
    REPORTED(cuMemcpy2DAsync_v2, NULL, queue_copy(copy, hStream, false), pCopy, hStream);
}

static void run_set(const void *payload) {
    const cuMemsetD32Async_params *set = payload;
    for (size_t i = 0; i < set->N; i++) {
        ((unsigned *)set->dstDevice)[i] = set->ui;
    }
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
    REPORTED(cuMemsetD32Async, NULL, fake_enqueue(hStream, run_set, &parameters, sizeof parameters),
             dstDevice, ui, N, hStream);
}
