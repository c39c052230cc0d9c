// The slices of `self` that an op such as `index_copy_` writes to, from its arguments.
#ifndef OPSUM_SHIM_TORCH_SLICES_HPP
#define OPSUM_SHIM_TORCH_SLICES_HPP

#include "shim/torch/operand.hpp"
#include "shim/torch/schema.hpp"

namespace opsum {

class WrittenSlices {
  public:
    // For an op with RULE_INDEXES that changes `self`. It then takes `dim, index` or `indices`.
    void find(const Schema &schema, c10::ArrayRef<const c10::IValue> arguments) {
        int64_t ndim = arguments[0].toTensor().dim();
        int64_t dim = 0;
        bool overwrites = schema.rule_flags & RULE_PARTIAL;
        if (arguments[1].isList()) {
            int index_count = 0;
            for (const c10::IValue &item : arguments[1].toListRef()) {
                if (!item.isTensor() || !item.toTensor().defined()) {
                    dim += index_count == 0;
                } else if (index_count++ == 0) {
                    index = item.toTensor();
                }
            }
            bool accumulates = arguments[3].toBool();
            overwrites = overwrites && index_count == 1 && !accumulates;
        } else if (arguments[1].isInt()) {
            dim = arguments[1].toInt() + (arguments[1].toInt() < 0 ? ndim : 0);
            index = arguments[2].toTensor();
            // Each number in its index names one element, and with `reduce` it adds to that.
            if (schema.name == "aten::scatter_") {
                overwrites = ndim == 1 && schema.arguments.back().name != "reduce";
            }
        }
        described.dim = static_cast<int>(dim);
        described.are_overwritten = overwrites;
        if (dim < 0 || dim >= ndim) {
            index.reset();
        }
    }

    // NULL if they are not known: the index may be a mask, or on a GPU.
    const slices *get() {
        if (!index.defined()) {
            return nullptr;
        }
        Operand operand(index, "", -1, 0);
        described.index = operand.get()->tensor;
        dtype type = described.index.dtype;
        bool is_readable = !operand.get()->unhashed && !operand.get()->layout &&
                           described.index.device == DEVICE_CPU &&
                           described.index.ndim <= TENSOR_MAX_DIMS;
        return is_readable && (type == DTYPE_INT64 || type == DTYPE_INT32) ? &described : nullptr;
    }

    void clear() { index.reset(); }

  private:
    at::Tensor index;
    slices described{};
};

} // namespace opsum

#endif
