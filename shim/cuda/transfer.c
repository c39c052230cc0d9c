/* Copies and sets. Their operands are exactly the bytes that they touch. */
#include "shim/cuda/raw.h"

#include <stdio.h>

struct side {
    CUdeviceptr address;       /* 0 for a CUDA array, whose layout is private */
    size_t pitch, plane_pitch; /* in bytes */
};

struct transfer {
    struct side to, from;
    size_t width, height, depth; /* `width` is in bytes; 0 in the others stands for 1 */
    bool is_async, is_set;
    unsigned value;
    CUstream stream;
};

static void lay_out(struct raw_operand *operand, const struct transfer *transfer,
                    const struct side *side, enum dtype dtype) {
    size_t size = (size_t)dtype_size(dtype);
    bool fits = (side->address | side->pitch | transfer->width) % size == 0;
    if (!fits) {
        size = 1;
    }
    operand->dtype = fits ? dtype : DTYPE_UINT8;
    const size_t shape[3] = {transfer->depth, transfer->height, transfer->width / size};
    const size_t strides[3] = {side->plane_pitch / size, side->pitch / size, 1};
    for (int dim = 0; dim < 3; dim++) {
        if (shape[dim] > 1 || dim == 2) {
            operand->shape[operand->ndim] = (int64_t)shape[dim];
            operand->strides[operand->ndim++] = (int64_t)strides[dim];
        }
    }
}

/* Pinned memory is read in the stream's order, so it may not hold its values yet. */
static bool is_pageable(CUdeviceptr address) {
    unsigned type;
    return address && cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                                 address) == CUDA_ERROR_INVALID_VALUE;
}

static bool stays_within(const struct allocation *allocation, const struct transfer *transfer,
                         const struct side *side) {
    unsigned __int128 end = (unsigned __int128)side->address + transfer->width;
    if (transfer->height > 1) {
        end += (unsigned __int128)(transfer->height - 1) * side->pitch;
    }
    if (transfer->depth > 1) {
        end += (unsigned __int128)(transfer->depth - 1) * side->plane_pitch;
    }
    return end <= allocation->base + (CUdeviceptr)allocation->size;
}

static const struct allocation *allocation_of(const struct driver_call *call,
                                              const struct transfer *transfer,
                                              const struct side *side) {
    const struct allocation *allocation = allocations_find(side->address, call->context);
    return allocation && stays_within(allocation, transfer, side) ? allocation : NULL;
}

static void add_side(struct raw_op *raw, const struct transfer *transfer, const struct side *side,
                     const struct allocation *allocation, enum dtype dtype) {
    struct raw_operand *operand = &raw->operands[raw->count++];
    *operand = (struct raw_operand){.coverage = "exact bytes",
                                    .address = side->address,
                                    .serial = allocation ? allocation->serial : 0,
                                    .is_exact = true,
                                    .reads = side == &transfer->from,
                                    .writes = side == &transfer->to};
    snprintf(operand->name, sizeof operand->name, "%s", operand->reads ? "src" : "dst");
    lay_out(operand, transfer, side, dtype);
}

static void add_sides(const struct driver_call *call, const struct transfer *transfer,
                      bool is_from_host) {
    struct raw_op *raw = call->state;
    const struct allocation *to = allocation_of(call, transfer, &transfer->to);
    const struct allocation *from = allocation_of(call, transfer, &transfer->from);
    enum dtype dtype = from ? from->dtype : to ? to->dtype : DTYPE_UINT8;
    if (from || (to && is_from_host && is_pageable(transfer->from.address))) {
        add_side(raw, transfer, &transfer->from, from, dtype);
    }
    if (to) {
        add_side(raw, transfer, &transfer->to, to, dtype);
    }
    raw->blocks = to && !from && !transfer->is_async && !transfer->is_set;
}

static void enter_transfer(struct driver_call *call, struct transfer transfer, bool is_from_host) {
    const struct raw_op *raw = raw_begin(call, transfer.is_set ? "memset" : "memcpy",
                                         transfer.is_set ? 0 : OP_COPIES, transfer.stream);
    if (!raw) {
        return;
    }
    char text[256];
    struct json attrs = {text, sizeof text, 0};
    json_open(&attrs, NULL, '{');
    if (transfer.width > 0) {
        size_t rows =
            (transfer.height ? transfer.height : 1) * (transfer.depth ? transfer.depth : 1);
        json_integer(&attrs, "bytes", (int64_t)(transfer.width * rows));
    }
    if (transfer.width > 0 && raw->needs_operands) {
        add_sides(call, &transfer, is_from_host);
    }
    if (transfer.is_set) {
        json_integer(&attrs, "value", transfer.value);
    }
    raw_run(call, &attrs, NULL);
}

/* Defines the hook of a call with the parameters `p`. The rest initialises a struct transfer. */
#define TRANSFER(name, is_from_host, ...)                                                          \
    static void enter_##name(struct driver_call *call) {                                           \
        const name##_params *p = call->parameters;                                                 \
        (void)p;                                                                                   \
        enter_transfer(call, (struct transfer){__VA_ARGS__}, is_from_host);                        \
    }

#define ASYNC .is_async = true, .stream = p->hStream
#define LINE(destination, source)                                                                  \
    .to = {.address = (CUdeviceptr)p->destination}, .from = {.address = (CUdeviceptr)p->source},   \
    .width = p->ByteCount
#define SET(member)                                                                                \
    .is_set = true, .value = p->member, .to = {.address = p->dstDevice},                           \
    .width = p->N * sizeof p->member
#define SET_2D(member)                                                                             \
    .is_set = true, .value = p->member, .to = {.address = p->dstDevice, .pitch = p->dstPitch},     \
    .width = p->Height ? p->Width * sizeof p->member : 0, .height = p->Height

static struct side box_side(CUmemorytype type, const void *host, CUdeviceptr device, size_t pitch,
                            size_t height, size_t x, size_t y, size_t z) {
    CUdeviceptr base = type == CU_MEMORYTYPE_HOST    ? (CUdeviceptr)host
                       : type == CU_MEMORYTYPE_ARRAY ? 0
                                                     : device;
    return (struct side){base ? base + (z * height + y) * pitch + x : 0, pitch, pitch * height};
}

#define SIDE(box, end, height, z)                                                                  \
    box_side((box)->end##MemoryType, (box)->end##Host, (box)->end##Device, (box)->end##Pitch,      \
             height, (box)->end##XInBytes, (box)->end##Y, z)

static struct transfer plane_copy(const CUDA_MEMCPY2D *box, bool is_async, CUstream stream) {
    struct transfer transfer = {.is_async = is_async, .stream = stream};
    if (box && box->Height) {
        transfer.to = SIDE(box, dst, 0, 0);
        transfer.from = SIDE(box, src, 0, 0);
        transfer.width = box->WidthInBytes;
        transfer.height = box->Height;
    }
    return transfer;
}

static struct transfer box_copy(const CUDA_MEMCPY3D *box, bool is_async, CUstream stream) {
    struct transfer transfer = {.is_async = is_async, .stream = stream};
    if (box && box->Height && box->Depth) {
        transfer.to = SIDE(box, dst, box->dstHeight, box->dstZ);
        transfer.from = SIDE(box, src, box->srcHeight, box->srcZ);
        transfer.width = box->WidthInBytes;
        transfer.height = box->Height;
        transfer.depth = box->Depth;
    }
    return transfer;
}

#define BOX(name, describe, is_async, stream)                                                      \
    static void enter_##name(struct driver_call *call) {                                           \
        const name##_params *p = call->parameters;                                                 \
        enter_transfer(call, describe(p->pCopy, is_async, stream),                                 \
                       p->pCopy && p->pCopy->srcMemoryType == CU_MEMORYTYPE_HOST);                 \
    }

/* X(name, variants, whether the source is surely on the host, the members of its transfer).
 * Without a width, a copy is only listed. */
#define TRANSFERS(X)                                                                               \
    X(cuMemcpy, WITH_PTDS, false, LINE(dst, src))                                                  \
    X(cuMemcpyAsync, WITH_PTSZ, false, LINE(dst, src), ASYNC)                                      \
    X(cuMemcpyHtoD_v2, WITH_PTDS, true, LINE(dstDevice, srcHost))                                  \
    X(cuMemcpyHtoDAsync_v2, WITH_PTSZ, true, LINE(dstDevice, srcHost), ASYNC)                      \
    X(cuMemcpyDtoH_v2, WITH_PTDS, false, LINE(dstHost, srcDevice))                                 \
    X(cuMemcpyDtoHAsync_v2, WITH_PTSZ, false, LINE(dstHost, srcDevice), ASYNC)                     \
    X(cuMemcpyDtoD_v2, WITH_PTDS, false, LINE(dstDevice, srcDevice))                               \
    X(cuMemcpyDtoDAsync_v2, WITH_PTSZ, false, LINE(dstDevice, srcDevice), ASYNC)                   \
    X(cuMemcpyPeer, WITH_PTDS, false, LINE(dstDevice, srcDevice))                                  \
    X(cuMemcpyPeerAsync, WITH_PTSZ, false, LINE(dstDevice, srcDevice), ASYNC)                      \
    X(cuMemcpyAtoD_v2, WITH_PTDS, false, .to = {.address = p->dstDevice}, .width = p->ByteCount)   \
    X(cuMemcpyDtoA_v2, WITH_PTDS, false, .from = {.address = p->srcDevice}, .width = p->ByteCount) \
    X(cuMemcpyAtoA_v2, WITH_PTDS, false, .width = p->ByteCount)                                    \
    X(cuMemcpyAtoH_v2, WITH_PTDS, false, .width = p->ByteCount)                                    \
    X(cuMemcpyAtoHAsync_v2, WITH_PTSZ, false, .width = p->ByteCount, ASYNC)                        \
    X(cuMemcpyHtoA_v2, WITH_PTDS, false, .width = p->ByteCount)                                    \
    X(cuMemcpyHtoAAsync_v2, WITH_PTSZ, false, .width = p->ByteCount, ASYNC)                        \
    X(cuMemcpy3DPeer, WITH_PTDS, false, .width = 0)                                                \
    X(cuMemcpy3DPeerAsync, WITH_PTSZ, false, ASYNC)                                                \
    X(cuMemsetD8_v2, WITH_PTDS, false, SET(uc))                                                    \
    X(cuMemsetD16_v2, WITH_PTDS, false, SET(us))                                                   \
    X(cuMemsetD32_v2, WITH_PTDS, false, SET(ui))                                                   \
    X(cuMemsetD8Async, WITH_PTSZ, false, SET(uc), ASYNC)                                           \
    X(cuMemsetD16Async, WITH_PTSZ, false, SET(us), ASYNC)                                          \
    X(cuMemsetD32Async, WITH_PTSZ, false, SET(ui), ASYNC)                                          \
    X(cuMemsetD2D8_v2, WITH_PTDS, false, SET_2D(uc))                                               \
    X(cuMemsetD2D16_v2, WITH_PTDS, false, SET_2D(us))                                              \
    X(cuMemsetD2D32_v2, WITH_PTDS, false, SET_2D(ui))                                              \
    X(cuMemsetD2D8Async, WITH_PTSZ, false, SET_2D(uc), ASYNC)                                      \
    X(cuMemsetD2D16Async, WITH_PTSZ, false, SET_2D(us), ASYNC)                                     \
    X(cuMemsetD2D32Async, WITH_PTSZ, false, SET_2D(ui), ASYNC)                                     \
    BATCHES(X)

#if CUDA_VERSION >= 13000
#define BATCHES(X)                                                                                 \
    X(cuMemcpyBatchAsync, WITH_PTSZ, false, ASYNC)                                                 \
    X(cuMemcpyBatchAsync_v2, WITH_PTSZ, false, ASYNC)                                              \
    X(cuMemcpy3DBatchAsync, WITH_PTSZ, false, ASYNC)                                               \
    X(cuMemcpy3DBatchAsync_v2, WITH_PTSZ, false, ASYNC)
#undef cuMemcpyBatchAsync
#undef cuMemcpy3DBatchAsync
#else
#define BATCHES(X)
#endif

#define X(name, variants, ...) TRANSFER(name, __VA_ARGS__)
TRANSFERS(X)
#undef X
BOX(cuMemcpy2D_v2, plane_copy, false, NULL)
BOX(cuMemcpy2DUnaligned_v2, plane_copy, false, NULL)
BOX(cuMemcpy2DAsync_v2, plane_copy, true, p->hStream)
BOX(cuMemcpy3D_v2, box_copy, false, NULL)
BOX(cuMemcpy3DAsync_v2, box_copy, true, p->hStream)

const struct hook transfer_hooks[] = {
    {WITH_PTDS(cuMemcpy2D_v2), enter_cuMemcpy2D_v2, raw_end},
    {WITH_PTDS(cuMemcpy2DUnaligned_v2), enter_cuMemcpy2DUnaligned_v2, raw_end},
    {WITH_PTSZ(cuMemcpy2DAsync_v2), enter_cuMemcpy2DAsync_v2, raw_end},
    {WITH_PTDS(cuMemcpy3D_v2), enter_cuMemcpy3D_v2, raw_end},
    {WITH_PTSZ(cuMemcpy3DAsync_v2), enter_cuMemcpy3DAsync_v2, raw_end},
#define X(name, variants, ...) {variants(name), enter_##name, raw_end},
    TRANSFERS(X)
#undef X
        {0},
};
