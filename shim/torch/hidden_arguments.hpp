// What decides an op's result and yet is neither a tensor's values nor an attr: packed weights, and
// where a tensor lies in its storage. It goes only into a capture, and changes no digest.
#ifndef OPSUM_SHIM_TORCH_HIDDEN_ARGUMENTS_HPP
#define OPSUM_SHIM_TORCH_HIDDEN_ARGUMENTS_HPP

#include "shim/torch/operand.hpp"
#include "shim/torch/schema.hpp"

#include <typeinfo>

namespace opsum {

// Adds parts to one argument of a captured op.
class Attacher {
  public:
    Attacher(shim_op *handle, const Parameter &argument) : handle(handle), argument(argument) {}

    void tensor(const char *part, const c10::IValue &value) const {
        if (value.isTensor() && value.toTensor().defined()) {
            std::string name = name_of(part);
            host->recorder->attach(handle, Operand(value.toTensor(), name.c_str(), -1, 0).get());
        }
    }

    void integers(const char *part, c10::IntArrayRef numbers) const {
        std::string name = name_of(part);
        auto count = static_cast<int64_t>(numbers.size());
        shim_operand operand{};
        operand.name = name.c_str();
        operand.index = -1;
        operand.tensor.data = numbers.data();
        operand.tensor.dtype = DTYPE_INT64;
        operand.tensor.ndim = 1;
        operand.tensor.shape = &count;
        host->recorder->attach(handle, &operand);
    }

  private:
    shim_op *handle;
    const Parameter &argument;

    std::string name_of(const char *part) const { return argument.name + "." + part + "()"; }
};

// Neither opsum, a profiler nor a dispatch mode of the job's sees this call.
inline torch::jit::Stack ask_packed(const std::string &op, const c10::IValue &packed) {
    at::RecordFunctionGuard unrecorded(false);
    c10::impl::ExcludeDispatchKeyGuard plain(wrapper_keys | c10::python_ks);
    torch::jit::Stack stack{packed};
    c10::Dispatcher::singleton().findSchemaOrThrow(op.c_str(), "").callBoxed(&stack);
    return stack;
}

inline void attach_weights(const Attacher &attach, const std::string &unpack,
                           const c10::IValue &packed) {
    torch::jit::Stack unpacked = ask_packed(unpack, packed);
    attach.tensor("weight", unpacked.at(0));
    attach.tensor("bias", unpacked.at(1));
    // The engine that packed the weights runs the op, whichever is chosen now.
    const auto &holder = *packed.toObjectRef().getSlot(0).toCapsule();
    attach.integers("is_qnnpack", {std::strstr(typeid(holder).name(), "Qnnp") != nullptr});
}

inline void attach_convolution(const Attacher &attach, const std::string &kind,
                               const c10::IValue &packed) {
    attach_weights(attach, kind + "_unpack", packed);
    for (const char *part : {"stride", "padding", "dilation"}) {
        attach.integers(part, ask_packed(kind + "_" + part, packed).at(0).toIntVector());
    }
    attach.integers("groups", {ask_packed(kind + "_groups", packed).at(0).toInt()});
}

RARE inline void attach_hidden_arguments(shim_op *handle, const Schema &schema,
                                         c10::ArrayRef<const c10::IValue> arguments) {
    auto is = [&](const char *names) { return host->rule_lists(names, schema.name.c_str()); };
    try {
        if (is("aten::as_strided_copy aten::as_strided_scatter")) {
            const c10::TensorImpl &self = *arguments.at(0).toTensor().unsafeGetTensorImpl();
            Attacher attach(handle, schema.arguments[0]);
            attach.integers("stride", self.strides());
            attach.integers("storage_offset", {self.storage_offset()});
        } else if (is("quantized::linear quantized::linear_relu quantized::linear*_dynamic*")) {
            attach_weights({handle, schema.arguments.at(1)},
                           is("*::*_fp16") ? "quantized::linear_unpack_fp16"
                                           : "quantized::linear_unpack",
                           arguments.at(1));
        } else if (is("quantized::conv[23]d quantized::conv[23]d_relu")) {
            attach_convolution({handle, schema.arguments.at(1)},
                               is("*::conv2d*") ? "quantized::conv2d" : "quantized::conv3d",
                               arguments.at(1));
        }
    } catch (const std::exception &) {
        // Weights may have been released. The reference then says that it lacks them.
    }
}

} // namespace opsum

#endif
