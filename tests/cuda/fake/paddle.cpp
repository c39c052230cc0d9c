/* What a GPU build of Paddle adds to the CPU wheel, on the fake driver. It takes the place of the
 * wheel's empty libphi.so, so its functions hide those of libphi_core.so. test_paddle_gpu.py builds
 * it. The declarations are Paddle's own wherever they need no CUDA header. */
#include "paddle/phi/api/include/api.h"
#include "paddle/phi/api/include/context_pool.h"
#include "paddle/phi/core/dense_tensor.h"

#include <cuda.h>
#include <dlfcn.h>

/* The job sets all but `newest`. */
struct Settings {
    int place_type, device;
    float value;
    CUstream stream;
    CUdeviceptr newest;
    int offset;
} fake_paddle;

namespace phi {

class GPUContext {
  public:
    CUstream stream() const;
    void SetStream(CUstream stream);

  private:
    CUstream current;
};

CUstream GPUContext::stream() const { return current; }

void GPUContext::SetStream(CUstream stream) { current = stream; }

namespace backends::gpu {
int GetCurrentDeviceId() { return 0; }
} // namespace backends::gpu

} // namespace phi

namespace paddle::experimental {

const phi::DeviceContext *DeviceContextPool::Get(const Place &place) {
    if (place.GetType() == phi::AllocationType::GPU) {
        static phi::GPUContext context;
        context.SetStream(fake_paddle.stream);
        return reinterpret_cast<const phi::DeviceContext *>(&context);
    }
    auto real = (const phi::DeviceContext *(*)(DeviceContextPool *, const Place &))dlsym(
        RTLD_NEXT, "_ZN6paddle12experimental17DeviceContextPool3GetERKN3phi5PlaceE");
    return real(this, place);
}

static void fill_newest(int64_t count) {
    unsigned bits;
    memcpy(&bits, &fake_paddle.value, sizeof bits);
    cuMemsetD32Async(fake_paddle.newest, bits, count, fake_paddle.stream);
}

/* A tensor in the shape of `x`, which the stream fills with the value. It starts `offset` elements
 * into its memory, which the host cannot read, whatever its place says. */
// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is Paddle's.
Tensor sin(const Tensor &x, optional<Tensor *>) {
    size_t size = (x.numel() + fake_paddle.offset) * sizeof(float);
    CUdeviceptr memory = 0;
    cuMemAlloc(&memory, size);
    fake_paddle.newest = memory + fake_paddle.offset * sizeof(float);
    fill_newest(x.numel());
    Place place(phi::AllocationType(fake_paddle.place_type), int8_t(fake_paddle.device));
    phi::DenseTensorMeta meta(phi::DataType::FLOAT32, x.dims());
    meta.offset = fake_paddle.offset * sizeof(float);
    auto holder = std::make_shared<phi::Allocation>((void *)memory, size, place);
    return Tensor(std::make_shared<phi::DenseTensor>(holder, meta));
}

/* Of the newest tensor. */
Tensor &sin_(Tensor &x) {
    fill_newest(x.numel());
    return x;
}

/* Returns before its result is written: the job does that, on another stream. */
Tensor &c_allreduce_sum_(Tensor &x, int, bool, bool) { return x; }

Tensor &sync_calc_stream_(Tensor &x) { return x; }

} // namespace paddle::experimental
