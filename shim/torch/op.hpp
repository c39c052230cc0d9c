// One op between its start and end callbacks: hands its inputs and outputs to the shim.
#ifndef OPSUM_SHIM_TORCH_OP_HPP
#define OPSUM_SHIM_TORCH_OP_HPP

#include "shim/torch/attrs.hpp"
#include "shim/torch/hidden_arguments.hpp"
#include "shim/torch/inductor/sites.hpp"
#include "shim/torch/slices.hpp"

#include <ATen/Context.h>

#include <algorithm>

namespace opsum {

using Values = c10::ArrayRef<const c10::IValue>;

// Calls visit(tensor, index) for each tensor in a value. The index is -1 outside a list.
template <typename Visit> void each_tensor(const c10::IValue &value, Visit &&visit) {
    if (value.isTensor()) {
        if (value.toTensor().defined()) {
            visit(value.toTensor(), -1);
        }
        return;
    }
    int index = 0;
    for (const c10::IValue &item :
         value.isList() ? value.toListRef() : c10::ArrayRef<c10::IValue>()) {
        for (const c10::IValue &leaf : item.isList() ? item.toListRef() : c10::ArrayRef(item)) {
            if (leaf.isTensor() && leaf.toTensor().defined()) {
                visit(leaf.toTensor(), index);
            }
            index++;
        }
    }
}

inline bool is_zero(const c10::IValue &value) {
    return value.isScalar() && value.toScalar().equal(0);
}

// A Scalar that holds false does not equal 0.
inline bool is_false(const c10::IValue &value) { return value.isBool() && !value.toBool(); }

inline bool drops_out(const Schema &schema, Values arguments) {
    return schema.dropout >= 0 && !is_zero(arguments[schema.dropout]) &&
           !(schema.train >= 0 && is_false(arguments[schema.train]));
}

// Memory that PyTorch has borrowed, as from NumPy, cannot be resized.
inline bool is_own_memory(const at::Tensor &tensor) {
    const c10::TensorImpl *impl = tensor.unsafeGetTensorImpl();
    return impl->has_storage() && impl->unsafe_storage().resizable();
}

// On a GPU, compiled code too returns such memory: that of its CUDA graphs.
inline uint32_t input_flags(const at::Tensor &tensor) {
    bool on_cpu = tensor.key_set().has_backend(c10::BackendComponent::CPUBit);
    return on_cpu && !is_own_memory(tensor) ? OPERAND_BORROWED : 0;
}

// The reference allows a wider error where this is on.
RARE inline bool gpu_products_may_use_tf32() {
    try {
        return at::globalContext().allowTF32CuBLAS();
    } catch (const std::exception &) {
        return true; // it was set through the newer interface
    }
}

RARE inline void report_partial_op() {
    host->recorder->notice(NOTICE_LOST,
                           "an op could not be described, and is recorded only in part");
}

// Compiled code reuses a buffer for a value that does not continue the one that it held.
RARE inline void renew(shim_op *handle, const at::Tensor &buffer) {
    Operand operand(buffer, "", -1, OPERAND_ADOPTED);
    host->recorder->output(handle, operand.get());
}

class Op {
  public:
    const Schema *schema = nullptr; // NULL between ops
    int64_t largest_output = 0;     // in elements, on the CPU

    // `site` is NULL unless a compiled graph makes the call.
    void begin(const Schema &called, Values arguments, enum phase phase, uint32_t extra_traits,
               const inductor::Site *site) {
        schema = &called;
        renews = site && site->renews;
        traits = 0;
        backend = nullptr;
        largest_output = 0;
        reads_gpu = false;
        if (drops_out(called, arguments)) {
            extra_traits |= OP_RANDOM;
        }
        bool is_literal = called.rule_flags & RULE_ADOPTS && is_own_memory(arguments[0].toTensor());
        if (is_literal) {
            extra_traits |= OP_LITERAL;
        }
        op_head head{};
        head.layer = LAYER_TORCH;
        head.name = called.name.c_str();
        head.traits = called.traits | extra_traits;
        head.phase = phase;
        head.place = site ? &site->place : nullptr;
        handle = host->recorder->begin(&head);
        if (!(called.traits & (OP_VIEW | OP_ALLOCATES))) {
            take_arguments(arguments);
        }
        if (is_literal && host->recorder->hashes(handle)) {
            Operand operand(arguments[0].toTensor(), called.arguments[0].name.c_str(), -1, 0);
            host->recorder->input(handle, operand.get());
        }
        if (host->recorder->recorded(handle)) {
            bool tf32 = reads_gpu && called.multiplies_matrices && gpu_products_may_use_tf32();
            host->recorder->run(handle, attrs.spell(called, arguments), tf32 ? "tf32" : nullptr);
            if (host->recorder->is_captured(handle)) {
                attach_hidden_arguments(handle, called, arguments);
            }
        }
    }

    // What an op calls tells whether it draws random numbers, and which backend it chose.
    void see_inside(const Schema &inner) {
        traits |= inner.traits & (OP_RANDOM | OP_COLLECTIVE);
        if (!backend && inner.names_a_backend) {
            backend = inner.name.c_str();
        }
    }

    // Whether take_results would learn anything from them.
    bool needs_results() const {
        return has_outputs() && !(schema->returns_argument && written.size() == 1);
    }

    void take_results(c10::ArrayRef<c10::IValue> results) {
        size_t count = needs_results() ? schema->results.size() : 0;
        if (!has_outputs() || results.size() < count) {
            return;
        }
        if (backend) {
            host->recorder->run(handle, nullptr, backend);
        }
        results = results.slice(results.size() - count);
        int views = 0;
        std::sort(read_storages.begin(), read_storages.end());
        output_count = 0;
        for (size_t i = 0; i < results.size(); i++) {
            each_tensor(results[i], [&](const at::Tensor &tensor, int index) {
                if (!take_result(tensor, schema->results[i], index)) {
                    views++;
                }
            });
        }
        for (const Written &argument : written) {
            if (!argument.done) {
                put(argument.tensor, *argument.parameter, argument.index, OPERAND_ARGUMENT);
            }
        }
        if (views && !output_count) {
            traits |= OP_VIEW;
        }
    }

    void end(bool failed) {
        host->recorder->end(handle, traits | (failed ? OP_FAILED : 0));
        schema = nullptr;
        handle = nullptr;
        read_storages.clear();
        written.clear();
        written_slices.clear();
    }

  private:
    struct Written {
        at::Tensor tensor;
        const Parameter *parameter;
        int index;
        bool done;
    };

    shim_op *handle = nullptr;
    uint32_t traits = 0;
    const char *backend = nullptr;
    bool reads_gpu = false, non_blocking = false, renews = false;
    int output_count = 0;
    std::vector<Written> written;
    std::vector<const void *> read_storages;
    WrittenSlices written_slices;
    Attrs attrs;

    bool has_outputs() const {
        return !(schema->traits & OP_VIEW) || schema->rule_flags & RULE_ADOPTS;
    }

    static const void *storage_key(const at::Tensor &tensor) {
        const c10::TensorImpl *impl = tensor.unsafeGetTensorImpl();
        return impl->has_storage() ? impl->unsafe_storage().unsafeGetStorageImpl() : nullptr;
    }

    void take_arguments(Values arguments) {
        bool self_is_unread = schema->beta >= 0 && is_zero(arguments[schema->beta]);
        non_blocking = schema->non_blocking >= 0 && !is_false(arguments[schema->non_blocking]);
        bool describes = host->recorder->recorded(handle) || schema->traits & OP_COPIES;
        bool indexes = schema->rule_flags & RULE_INDEXES;
        if (indexes && schema->arguments[0].written) {
            written_slices.find(*schema, arguments);
        }
        for (size_t i = 0; i < arguments.size(); i++) {
            const Parameter &parameter = schema->arguments[i];
            bool reads = describes && parameter.read && !(i == 0 && self_is_unread);
            bool writes = parameter.written || parameter.written_by_rule;
            if (!parameter.holds_tensors) {
                continue;
            }
            each_tensor(arguments[i], [&](const at::Tensor &tensor, int index) {
                if (parameter.read && tensor.is_cuda()) {
                    reads_gpu = true;
                }
                if (reads && !(index < 0 && is_number(tensor))) {
                    uint32_t flags = input_flags(tensor) | (writes ? 0 : OPERAND_UNCHANGED) |
                                     (indexes && i == 0 ? OPERAND_INDEXED : 0);
                    Operand operand(tensor, parameter.name.c_str(), index, flags);
                    host->recorder->input(handle, operand.get());
                } else if (!reads && !parameter.is_out && host->recorder->hashes(handle)) {
                    Operand operand(tensor, parameter.name.c_str(), index, OPERAND_UNREAD);
                    host->recorder->input(handle, operand.get());
                }
                if (writes) {
                    written.push_back({tensor, &parameter, index, false});
                    if (parameter.read) {
                        traits |= OP_IN_PLACE;
                    }
                } else {
                    read_storages.push_back(storage_key(tensor));
                }
            });
        }
    }

    // False for a view of an argument, which not every schema admits to.
    bool take_result(const at::Tensor &tensor, const Parameter &parameter, int index) {
        for (Written &argument : written) {
            if (argument.tensor.is_same(tensor) && !argument.done) {
                argument.done = true;
                put(tensor, *argument.parameter, argument.index, OPERAND_ARGUMENT);
                return true;
            }
        }
        const void *key = storage_key(tensor);
        if (key && std::binary_search(read_storages.begin(), read_storages.end(), key)) {
            return false;
        }
        put(tensor, parameter, index, 0);
        return true;
    }

    void put(const at::Tensor &tensor, const Parameter &parameter, int index, uint32_t flags) {
        // Both a collective and such a copy return before the bytes have arrived.
        bool pending = traits & OP_COLLECTIVE || (non_blocking && reads_gpu && tensor.is_cpu());
        if (renews && parameter.is_out) {
            renew(handle, tensor);
            flags &= ~OPERAND_ARGUMENT;
        }
        flags |= parameter.flags | (pending ? OPERAND_PENDING : 0);
        Operand operand(tensor, parameter.name.c_str(), index, flags);
        if (operand.get()->storage.key && tensor.is_cpu()) {
            largest_output = std::max(largest_output, tensor.numel());
        }
        operand.set_slices(written_slices.get());
        host->recorder->output(handle, operand.get());
        output_count++;
    }
};

} // namespace opsum

#endif
