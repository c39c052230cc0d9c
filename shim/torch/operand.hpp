// Describes an at::Tensor to the shim. It runs no op, and reads no memory that it has not checked.
#ifndef OPSUM_SHIM_TORCH_OPERAND_HPP
#define OPSUM_SHIM_TORCH_OPERAND_HPP

#include "shim/torch/host.hpp"
#include "shim/torch/nested_tensor.hpp"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/quantized/QTensorImpl.h>
#include <ATen/quantized/Quantizer.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <cstring>
#include <dlfcn.h>
#include <optional>

namespace opsum {

// Tensors with these keys stand for other tensors, and hold no values of their own.
constexpr c10::DispatchKeySet wrapper_keys{c10::DispatchKey::Python,
                                           c10::DispatchKey::Functionalize,
                                           c10::DispatchKey::Batched,
                                           c10::DispatchKey::FuncTorchBatched,
                                           c10::DispatchKey::FuncTorchGradWrapper,
                                           c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                                           c10::DispatchKey::FuncTorchDynamicLayerBackMode};

// By name, because each version of PyTorch has other enumerators.
inline dtype dtype_from_torch_name(const char *name) {
    static const std::pair<const char *, dtype> names[] = {
        {"Bool", DTYPE_BOOL},
        {"Char", DTYPE_INT8},
        {"Short", DTYPE_INT16},
        {"Int", DTYPE_INT32},
        {"Long", DTYPE_INT64},
        {"Byte", DTYPE_UINT8},
        {"UInt16", DTYPE_UINT16},
        {"UInt32", DTYPE_UINT32},
        {"UInt64", DTYPE_UINT64},
        {"Float8_e4m3fn", DTYPE_FLOAT8_E4M3FN},
        {"Float8_e4m3fnuz", DTYPE_FLOAT8_E4M3FNUZ},
        {"Float8_e5m2", DTYPE_FLOAT8_E5M2},
        {"Float8_e5m2fnuz", DTYPE_FLOAT8_E5M2FNUZ},
        {"Float8_e8m0fnu", DTYPE_FLOAT8_E8M0FNU},
        {"Half", DTYPE_FLOAT16},
        {"BFloat16", DTYPE_BFLOAT16},
        {"Float", DTYPE_FLOAT32},
        {"Double", DTYPE_FLOAT64},
        {"ComplexHalf", DTYPE_COMPLEX32},
        {"ComplexFloat", DTYPE_COMPLEX64},
        {"ComplexDouble", DTYPE_COMPLEX128},
        {"QInt8", DTYPE_INT8},
        {"QUInt8", DTYPE_UINT8},
        {"QInt32", DTYPE_INT32},
        {"Float4_e2m1fn_x2", DTYPE_UINT8},
    };
    for (const auto &[known, type] : names) {
        if (std::strcmp(known, name) == 0) {
            return type;
        }
    }
    return DTYPE_UNKNOWN;
}

RARE inline std::array<dtype, 128> list_dtypes() {
    std::array<dtype, 128> types{};
    for (size_t i = 0; i < types.size(); i++) {
        types[i] = dtype_from_torch_name(c10::toString(static_cast<c10::ScalarType>(i)));
    }
    return types;
}

inline dtype dtype_of(c10::ScalarType type) {
    static const auto table = list_dtypes();
    return table[static_cast<size_t>(type) % table.size()];
}

// A weak reference keeps the StorageImpl's address taken, but not its memory.
inline const storage_class storage_type = {
    [](const void *key) -> void * {
        auto *storage = static_cast<c10::StorageImpl *>(const_cast<void *>(key));
        c10::raw::weak_intrusive_ptr::incref(storage);
        return storage;
    },
    [](void *handle) {
        return c10::raw::intrusive_ptr::use_count(static_cast<c10::StorageImpl *>(handle)) == 0;
    },
    [](void *handle) {
        c10::raw::weak_intrusive_ptr::decref(static_cast<c10::StorageImpl *>(handle));
    },
};

// c10::cuda::CUDAStream is a c10::Stream, so no CUDA header is needed to ask for its handle.
RARE inline void *current_cuda_stream(c10::Device device) {
    using Getter = void *(*)(const c10::Stream *);
    static const auto getter = [] {
        void *library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
        return reinterpret_cast<Getter>(
            library ? dlsym(library, "_ZNK3c104cuda10CUDAStream6streamEv") : nullptr);
    }();
    if (!getter) {
        return nullptr;
    }
    c10::Stream stream = c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
    return getter(&stream);
}

// Lives for one call into the shim, and borrows from the tensor.
class Operand {
  public:
    HOT Operand(const at::Tensor &tensor, const char *name, int index, uint32_t flags) {
        described.name = name;
        described.index = index;
        described.flags = flags;
        described.tensor.dtype = dtype_of(tensor.scalar_type());
        try {
            describe(tensor);
        } catch (const std::exception &) {
            described.tensor.ndim = described.part_count = 0;
            described.storage = {};
            described.unhashed = "PyTorch would not describe it";
        }
    }

    void set_slices(const slices *written) { described.slices = written; }
    const shim_operand *get() const { return &described; }

  private:
    shim_operand described{};
    std::optional<std::array<struct tensor, 4>> parts; // most tensors have none to zero
    double scale = 0;
    int64_t zero_point = 0, axis = 0, flat_count = 0;

    void describe(const at::Tensor &tensor) {
        const c10::TensorImpl &impl = *tensor.unsafeGetTensorImpl();
        if (impl.key_set().has_any(wrapper_keys) &&
            (impl.key_set() - c10::impl::tls_local_dispatch_key_set().excluded_)
                .has_any(wrapper_keys)) {
            described.unhashed = "it is a wrapper round other tensors";
            return;
        }
        locate(tensor.device());
        if (tensor.is_nested()) {
            describe_nested(impl);
            return;
        }
        described.tensor.ndim = static_cast<int>(impl.dim());
        described.tensor.shape = impl.sizes().data();
        if (tensor.is_mkldnn()) {
            described.layout = "mkldnn";
            described.unhashed = "its layout is oneDNN's own; --inner hashes it in the primitive";
        } else if (tensor.layout() != c10::kStrided) {
            describe_sparse(tensor);
        } else if (tensor.is_quantized()) {
            describe_quantized(tensor);
        } else {
            describe_dense(impl);
        }
    }

    void locate(c10::Device device) {
        described.tensor.device = device.is_cpu() ? DEVICE_CPU : DEVICE_OTHER;
        if (device.is_cuda()) {
            described.tensor.device = DEVICE_CUDA;
            described.tensor.device_index = static_cast<unsigned char>(device.index());
            described.stream = current_cuda_stream(device);
        }
    }

    static const c10::StorageImpl *storage_of(const c10::TensorImpl &impl) {
        return impl.has_storage() ? impl.unsafe_storage().unsafeGetStorageImpl() : nullptr;
    }

    // A storage may have been shrunk under its tensors, as FSDP does.
    bool point_at(const c10::TensorImpl &impl, struct tensor &view) {
        const c10::StorageImpl *storage = storage_of(impl);
        const auto *base = storage ? static_cast<const char *>(storage->data_ptr().get()) : nullptr;
        auto size = static_cast<int64_t>(impl.itemsize());
        int64_t last = impl.storage_offset();
        view.dtype = dtype_of(c10::typeMetaToScalarType(impl.dtype()));
        view.ndim = static_cast<int>(impl.dim());
        view.shape = impl.sizes().data();
        view.strides = impl.strides().data();
        view.conjugated = impl.is_conj();
        view.negated = impl.is_neg();
        for (int dim = 0; dim < view.ndim; dim++) {
            last += (view.shape[dim] - 1) * view.strides[dim];
        }
        if (impl.numel() > 0 &&
            (!base || (last + 1) * size > static_cast<int64_t>(storage->nbytes()))) {
            described.unhashed = "its storage has been freed or shrunk";
            return false;
        }
        view.data = base ? base + impl.storage_offset() * size : nullptr;
        return true;
    }

    void describe_dense(const c10::TensorImpl &impl) {
        static const int64_t zeros[TENSOR_MAX_DIMS] = {};
        const c10::StorageImpl *storage = storage_of(impl);
        if (impl._is_zerotensor()) {
            described.tensor.data = described.tensor.strides = zeros;
            described.tensor.device = DEVICE_CPU;
        } else if (point_at(impl, described.tensor) && storage) {
            described.storage = {storage, &storage_type, storage->data_ptr().get(),
                                 static_cast<int64_t>(storage->nbytes())};
        }
    }

    struct tensor &part_at(int number) {
        auto &all = parts ? *parts : parts.emplace();
        described.parts = all.data();
        return all.at(number);
    }

    void add_part(const at::Tensor &part) {
        point_at(*part.unsafeGetTensorImpl(), part_at(described.part_count++));
    }

    // The recorder must know where the values lie, or it would hash those of an `empty` tensor.
    void locate_first_part(const c10::TensorImpl &impl) {
        const c10::StorageImpl *storage = storage_of(impl);
        if (storage && !described.unhashed) {
            described.storage = {storage, &storage_type, storage->data_ptr().get(),
                                 static_cast<int64_t>(storage->nbytes())};
        }
    }

    void add_scalar_part(const void *value, dtype type) {
        struct tensor &part = part_at(described.part_count++);
        part.data = value;
        part.dtype = type;
    }

    // It is captured, but is no part of the digest.
    void add_axis(int64_t number) {
        axis = number;
        struct tensor &part = part_at(described.part_count);
        part.data = &axis;
        part.dtype = DTYPE_INT64;
    }

    RARE void describe_sparse(const at::Tensor &tensor) {
        c10::TensorImpl *impl = tensor.unsafeGetTensorImpl();
        if (tensor.layout() == c10::kSparse) {
            static const char *const names[] = {"values", "indices", nullptr};
            described.layout = "sparse_coo";
            described.part_names = names;
            add_part(static_cast<at::SparseTensorImpl *>(impl)->values());
            add_part(static_cast<at::SparseTensorImpl *>(impl)->indices());
            return;
        }
        static const std::pair<c10::Layout, const char *> layouts[] = {
            {c10::kSparseCsr, "sparse_csr"},
            {c10::kSparseCsc, "sparse_csc"},
            {c10::kSparseBsr, "sparse_bsr"},
            {c10::kSparseBsc, "sparse_bsc"}};
        for (const auto &[layout, name] : layouts) {
            if (tensor.layout() == layout) {
                described.layout = name;
            }
        }
        if (!described.layout) {
            described.unhashed = "its layout is unknown";
            return;
        }
        static const char *const by_rows[] = {"values", "crow_indices", "col_indices", nullptr};
        static const char *const by_columns[] = {"values", "ccol_indices", "row_indices", nullptr};
        bool is_by_rows = tensor.layout() == c10::kSparseCsr || tensor.layout() == c10::kSparseBsr;
        described.part_names = is_by_rows ? by_rows : by_columns;
        add_part(static_cast<at::SparseCsrTensorImpl *>(impl)->values());
        add_part(static_cast<at::SparseCsrTensorImpl *>(impl)->compressed_indices());
        add_part(static_cast<at::SparseCsrTensorImpl *>(impl)->plain_indices());
    }

    RARE void describe_quantized(const at::Tensor &tensor) {
        described.layout = "quantized";
        at::QuantizerPtr quantizer =
            static_cast<at::QTensorImpl *>(tensor.unsafeGetTensorImpl())->quantizer();
        c10::QScheme scheme = quantizer->qscheme();
        if (described.tensor.dtype == DTYPE_UNKNOWN) {
            return;
        }
        add_part(tensor);
        locate_first_part(*tensor.unsafeGetTensorImpl());
        if (scheme == c10::kPerTensorAffine) {
            const auto *affine = static_cast<at::PerTensorAffineQuantizer *>(quantizer.get());
            scale = affine->scale();
            zero_point = affine->zero_point();
            add_scalar_part(&scale, DTYPE_FLOAT64);
            add_scalar_part(&zero_point, DTYPE_INT64);
            static const char *const names[] = {"int_repr", "q_scale", "q_zero_point", nullptr};
            described.part_names = names;
        } else if (scheme == c10::kPerChannelAffine ||
                   scheme == c10::kPerChannelAffineFloatQParams) {
            const auto *affine = static_cast<at::PerChannelAffineQuantizer *>(quantizer.get());
            add_part(affine->scales());
            add_part(affine->zero_points());
            add_axis(affine->axis());
            static const char *const names[] = {"int_repr", "q_per_channel_scales",
                                                "q_per_channel_zero_points", "q_per_channel_axis",
                                                nullptr};
            described.part_names = names;
        } else {
            described.unhashed = "its quantization scheme is unknown";
        }
    }

    RARE void describe_nested(const c10::TensorImpl &impl) {
        described.layout = "nested";
        flat_count = impl.numel();
        described.tensor.ndim = 1;
        described.tensor.shape = &flat_count;
        NestedTables tables =
            nested_tables(static_cast<const at::native::NestedTensorImpl &>(impl), 0);
        NestedSpan span = nested_span(tables);
        const c10::StorageImpl *storage = storage_of(impl);
        auto size = static_cast<int64_t>(impl.itemsize());
        if (span.has_gaps || span.count != flat_count) {
            described.unhashed = "it is a nested tensor whose buffer has gaps";
        } else if (!storage ||
                   (span.begin + span.count) * size > static_cast<int64_t>(storage->nbytes())) {
            described.unhashed = "its storage has been freed or shrunk";
        } else if (described.tensor.dtype != DTYPE_UNKNOWN) {
            struct tensor &values = part_at(described.part_count++);
            values.data = static_cast<const char *>(storage->data_ptr().get()) + span.begin * size;
            values.dtype = described.tensor.dtype;
            values.ndim = 1;
            values.shape = &flat_count;
            add_part(tables.sizes);
            if (!span.is_row_major) {
                add_part(tables.strides);
            }
            locate_first_part(impl);
        }
    }
};

} // namespace opsum

#endif
