/* Describes Paddle's tensors to the recorder. */
#ifndef OPSUM_SHIM_PADDLE_OPERANDS_HPP
#define OPSUM_SHIM_PADDLE_OPERANDS_HPP

#include "shim/paddle/onednn_layout.hpp"
#include "shim/paddle/signature.hpp"
#include "shim/paddle/streams.hpp"

#include "paddle/phi/api/include/tensor.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/selected_rows.h"
#include "paddle/phi/core/sparse_coo_tensor.h"
#include "paddle/phi/core/sparse_csr_tensor.h"

extern "C" {
#include "shim/paddle/entry.h"
}

namespace opsum {

/* Set once, before any hook runs. */
inline const struct recorder *shim;

using Tensors = std::vector<paddle::Tensor>;
using Holder = std::shared_ptr<phi::Allocation>;

struct KnownType {
    phi::DataType paddle;
    enum dtype dtype;
    const char *name;
};

inline KnownType known_type(phi::DataType type) {
    using T = phi::DataType;
    static constexpr KnownType types[] = {
        {T::FLOAT32, DTYPE_FLOAT32, "float32"},
        {T::FLOAT64, DTYPE_FLOAT64, "float64"},
        {T::FLOAT16, DTYPE_FLOAT16, "float16"},
        {T::BFLOAT16, DTYPE_BFLOAT16, "bfloat16"},
        {T::BOOL, DTYPE_BOOL, "bool"},
        {T::INT8, DTYPE_INT8, "int8"},
        {T::INT16, DTYPE_INT16, "int16"},
        {T::INT32, DTYPE_INT32, "int32"},
        {T::INT64, DTYPE_INT64, "int64"},
        {T::UINT8, DTYPE_UINT8, "uint8"},
        {T::UINT16, DTYPE_UINT16, "uint16"},
        {T::UINT32, DTYPE_UINT32, "uint32"},
        {T::UINT64, DTYPE_UINT64, "uint64"},
        {T::COMPLEX64, DTYPE_COMPLEX64, "complex64"},
        {T::COMPLEX128, DTYPE_COMPLEX128, "complex128"},
        {T::FLOAT8_E4M3FN, DTYPE_FLOAT8_E4M3FN, "float8_e4m3fn"},
        {T::FLOAT8_E5M2, DTYPE_FLOAT8_E5M2, "float8_e5m2"},
    };
    for (const KnownType &known : types) {
        if (known.paddle == type) {
            return known;
        }
    }
    return {type, DTYPE_UNKNOWN, nullptr};
}

/* Calls visit(impl, tensor, index) for each tensor that an argument or a result holds. `tensor`
 * is NULL for a bare DenseTensor, and `index` is -1 outside a list. */
template <typename Visit> void for_each_tensor(Type type, const void *value, Visit visit) {
    auto one = [&](const paddle::Tensor *tensor, int index) {
        if (tensor && tensor->impl()) {
            visit(*tensor->impl(), tensor, index);
        }
    };
    auto many = [&](const Tensors *tensors) {
        for (size_t i = 0; tensors && i < tensors->size(); i++) {
            one(&(*tensors)[i], int(i));
        }
    };
    if (type == Type::tensor || type == Type::tensor_to_fill) {
        one(static_cast<const paddle::Tensor *>(value), -1);
    } else if (type == Type::optional_tensor) {
        one(static_cast<const paddle::optional<paddle::Tensor> *>(value)->get_ptr(), -1);
    } else if (type == Type::tensors) {
        many(static_cast<const Tensors *>(value));
    } else if (type == Type::optional_tensors) {
        many(static_cast<const paddle::optional<Tensors> *>(value)->get_ptr());
    } else if (type == Type::dense_tensor) {
        visit(*static_cast<const phi::DenseTensor *>(value), nullptr, -1);
    } else if (type == Type::tensors_to_fill) {
        const auto &tensors = *static_cast<const std::vector<paddle::Tensor *> *>(value);
        for (size_t i = 0; i < tensors.size(); i++) {
            one(tensors[i], int(i));
        }
    }
}

/* One tensor as a shim_operand, for as long as both live. */
class Operand : public shim_operand {
  public:
    /* False for a tensor that has no memory: a placeholder, or a gradient that nobody needs. */
    bool exists = true;
    bool is_in_onednn_layout = false;

    Operand(const phi::TensorBase &impl, const std::string &operand_name, int list_index)
        : shim_operand() {
        name = operand_name.c_str();
        index = list_index;
        if (const auto *dense = dynamic_cast<const phi::DenseTensor *>(&impl)) {
            describe_dense(*dense);
            return;
        }
        exists = impl.has_allocation();
        if (!exists) {
            return;
        }
        describe_form(impl, tensor);
        if (const auto *coo = dynamic_cast<const phi::SparseCooTensor *>(&impl)) {
            static const char *const names[] = {"values", "indices", nullptr};
            part_names = names;
            describe_parts("sparse_coo", {&coo->values(), &coo->indices()});
        } else if (const auto *csr = dynamic_cast<const phi::SparseCsrTensor *>(&impl)) {
            static const char *const names[] = {"values", "crow_indices", "col_indices", nullptr};
            part_names = names;
            describe_parts("sparse_csr", {&csr->values(), &csr->crows(), &csr->cols()});
        } else if (const auto *rows = dynamic_cast<const phi::SelectedRows *>(&impl)) {
            describe_rows(*rows);
        } else {
            unhashed = "a distributed or string tensor of Paddle's";
        }
    }

    Operand(const Operand &) = delete;

    /* Only the form of an input, which may have no memory any more. */
    static shim_operand unread(const phi::TensorBase &impl, const std::string &name, int index) {
        shim_operand form = {};
        form.name = name.c_str();
        form.index = index;
        form.flags = OPERAND_UNREAD;
        if (dynamic_cast<const phi::DenseTensor *>(&impl) && impl.numel() >= 0) {
            describe_form(impl, form.tensor);
        } else {
            form.unhashed = "it is not a dense tensor";
        }
        return form;
    }

    /* The recorder asks for a weak reference by key alone, during the call that names the operand.
     */
    const shim_operand *offered() const {
        offered_holder = holder;
        return this;
    }

  private:
    static inline thread_local const Holder *offered_holder;

    static constexpr storage_class weak_holders = {
        [](const void *) -> void * {
            return new (std::nothrow) std::weak_ptr<phi::Allocation>(*offered_holder);
        },
        [](void *weak) {
            return !weak || static_cast<std::weak_ptr<phi::Allocation> *>(weak)->expired();
        },
        [](void *weak) { delete static_cast<std::weak_ptr<phi::Allocation> *>(weak); }};

    static void describe_form(const phi::TensorBase &impl, struct tensor &out) {
        out.dtype = known_type(impl.dtype()).dtype;
        out.ndim = std::max(impl.dims().size(), 0);
        out.shape = impl.dims().Get();
    }

    static bool fits_its_memory(const phi::DenseTensor &dense, const struct tensor &values) {
        int64_t first = 0;
        int64_t last = values.strides ? 0 : dense.numel() - 1;
        for (int dim = 0; values.strides && dim < values.ndim; dim++) {
            int64_t reach = (values.shape[dim] - 1) * values.strides[dim];
            (reach < 0 ? first : last) += reach;
        }
        auto size = int64_t(phi::SizeOf(dense.dtype()));
        auto offset = int64_t(dense.meta().offset);
        return offset + first * size >= 0 &&
               offset + (last + 1) * size <= int64_t(dense.Holder()->size());
    }

    /* Returns why the values cannot be read there, or NULL. */
    const char *locate(const phi::Place &place, struct tensor &out) {
        using T = phi::AllocationType;
        if (place.GetType() == T::CPU) {
            return nullptr;
        }
        /* No difference is missed: what an op or a copy makes of it on the GPU is hashed. */
        if (place.GetType() == T::GPUPINNED) {
            return "a Paddle tensor in pinned memory, which a copy may still be writing";
        }
        out.device = place.GetType() == T::GPU ? DEVICE_CUDA : DEVICE_OTHER;
        out.device_index = uint8_t(place.GetDeviceId());
        const char *problem = Streams::find(place, stream);
        if (problem) {
            shim->notice(NOTICE_UNATTACHED, problem);
            return "a Paddle tensor on a device whose stream is unknown";
        }
        return nullptr;
    }

    /* Returns why the values cannot be read, or NULL. */
    const char *describe_values(const phi::DenseTensor &dense, struct tensor &out) {
        describe_form(dense, out);
        if (dense.meta().strides.size() == out.ndim) {
            out.strides = dense.meta().strides.Get();
        }
        if (out.dtype == DTYPE_UNKNOWN) {
            return "a Paddle dtype that opsum does not know";
        }
        if (dense.numel() == 0) {
            return nullptr;
        }
        if (!dense.Holder() || !dense.Holder()->ptr()) {
            return "a Paddle tensor without memory";
        }
        if (const char *problem = locate(dense.place(), out)) {
            return problem;
        }
        if (dense.layout() == phi::DataLayout::ONEDNN) {
            return describe_onednn(dense, out);
        }
        if (!fits_its_memory(dense, out)) {
            return "a Paddle tensor that is larger than its memory";
        }
        out.data = static_cast<const char *>(dense.Holder()->ptr()) + dense.meta().offset;
        return nullptr;
    }

    const char *describe_onednn(const phi::DenseTensor &dense, struct tensor &out) {
        int64_t offset = 0;
        int64_t size = 0;
        if (part_count || !onednn_layout.describe(dense, out, offset, size)) {
            return "a Paddle tensor in a oneDNN layout that opsum cannot read";
        }
        offset += int64_t(dense.meta().offset);
        if (offset + size > int64_t(dense.Holder()->size())) {
            return "a Paddle tensor that is larger than its memory";
        }
        out.data = static_cast<const char *>(dense.Holder()->ptr()) + offset;
        return nullptr;
    }

    void describe_dense(const phi::DenseTensor &dense) {
        holder = &dense.Holder();
        is_in_onednn_layout = dense.layout() == phi::DataLayout::ONEDNN;
        exists = *holder && dense.numel() >= 0 && ((*holder)->ptr() || dense.numel() == 0);
        if (exists) {
            unhashed = describe_values(dense, tensor);
        }
        /* The history of a storage knows no blocks, so such tensors go by address and digest. */
        if (tensor.data && !tensor.blocks) {
            storage = {holder->get(), &weak_holders, (*holder)->ptr(), int64_t((*holder)->size())};
        }
    }

    void describe_parts(const char *format, std::initializer_list<const phi::DenseTensor *> dense) {
        layout = format;
        parts = described_parts;
        for (const phi::DenseTensor *part : dense) {
            struct tensor &values = described_parts[part_count++];
            const char *problem = describe_values(*part, values);
            if (values.device != DEVICE_CPU) {
                tensor.device = values.device;
                tensor.device_index = values.device_index;
                problem = "a sparse Paddle tensor outside host memory";
            }
            if (!unhashed) {
                unhashed = problem;
            }
        }
    }

    void describe_rows(const phi::SelectedRows &rows) {
        describe_parts("selected_rows", {&rows.value()});
        row_count = int64_t(rows.rows().size());
        struct tensor &numbers = described_parts[part_count++];
        numbers.data = rows.rows().data();
        numbers.dtype = DTYPE_INT64;
        numbers.ndim = 1;
        numbers.shape = &row_count;
    }

    const Holder *holder = nullptr;
    struct tensor described_parts[3] = {};
    int64_t row_count = 0;
    OnednnLayout onednn_layout;
};

} // namespace opsum

#endif
