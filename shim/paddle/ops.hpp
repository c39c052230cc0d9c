/* Traces one call of an op in paddle::experimental. */
#ifndef OPSUM_SHIM_PADDLE_OPS_HPP
#define OPSUM_SHIM_PADDLE_OPS_HPP

#include "shim/paddle/attrs.hpp"
#include "shim/paddle/scopes.hpp"
#include "shim/paddle/traced_op.hpp"

#include <forward_list>

namespace opsum {

/* Each parameter's word, from the registers and then from the stack. */
inline std::vector<uint64_t> unpack(const Op &op, const Frame &frame) {
    std::vector<uint64_t> words(op.parameters.size());
    size_t integers = op.returns_in_memory;
    size_t reals = 0;
    size_t stacked = 0;
    for (size_t i = 0; i < words.size(); i++) {
        bool is_real =
            op.parameters[i].type == Type::float32 || op.parameters[i].type == Type::float64;
        if (is_real && reals < std::size(frame.reals)) {
            memcpy(&words[i], &frame.reals[reals++], sizeof words[i]);
        } else if (!is_real && integers < std::size(frame.integers)) {
            words[i] = frame.integers[integers++];
        } else {
            words[i] = frame.stack->words[stacked++];
        }
    }
    return words;
}

class Execution : TracedOp {
  public:
    Execution(const Op &op_, const Frame &frame_) : TracedOp(op_), frame(frame_) {}

    void begin() {
        if (!thread.api) {
            shared.follow_optimizer();
        }
        announce_constructed();
        words = unpack(op, frame);
        is_training = !is_set("is_test") && !is_set("use_global_stats");
        op_head head = {};
        head.layer = LAYER_PADDLE;
        head.name = op.name.c_str();
        head.traits = op.traits;
        head.phase = phase();
        traced = shim->begin(&head);
        list_inputs();
        std::string names = shared.keeps_names ? name_call() : "";
        if (shim->recorded(traced)) {
            Attrs attrs;
            shim->run(traced, attrs.spell(op.parameters, words),
                      names.empty() ? nullptr : names.c_str());
        }
    }

    void list_outputs() {
        for (size_t i = 0; traced && i < op.results.size(); i++) {
            const Result &result = op.results[i];
            bool is_argument = result.parameter >= 0;
            for_each_tensor(is_argument ? op.parameters[result.parameter].type : result.type,
                            is_argument ? (const void *)words[result.parameter] : returned_value(i),
                            [&](const phi::TensorBase &impl, const paddle::Tensor *tensor,
                                int index) { list_result(result, impl, tensor, index); });
        }
    }

    void end(bool failed) {
        finish(failed);
        if (is_own_op_of_api()) {
            api_op_ended(*thread.api);
        }
    }

  private:
    /* An API call makes its grad node before it runs its op. */
    static enum phase phase() {
        return thread.backward_depth                             ? PHASE_BACKWARD
               : thread.api && !thread.api->untied_nodes.empty() ? PHASE_FORWARD
                                                                 : PHASE_OTHER;
    }

    /* An API call may also copy its arguments, before and after. */
    bool is_own_op_of_api() const {
        return thread.api && op.name != "contiguous" && op.name != "copy_";
    }

    template <typename Visit> void for_each_input(Visit visit) const {
        for (size_t i = 0; i < words.size(); i++) {
            if (is_input(op.parameters[i].type)) {
                for_each_tensor(op.parameters[i].type, (const void *)words[i],
                                [&](const phi::TensorBase &impl, const paddle::Tensor *tensor,
                                    int index) { visit(op.parameters[i], impl, tensor, index); });
            }
        }
    }

    void list_inputs() {
        for_each_input([&](const Parameter &parameter, const phi::TensorBase &impl,
                           const paddle::Tensor *,
                           int index) { list_input(parameter, impl, index); });
        for (size_t i = 0; i < words.size(); i++) {
            if (op.parameters[i].type == Type::scalars && shim->hashes(traced)) {
                scalars.emplace_front().attach_to(traced, op.parameters[i].name,
                                                  *(const std::vector<phi::Scalar> *)words[i]);
            }
        }
    }

    /* libstdc++ lays a tuple out from its last member to its first. */
    const void *returned_value(size_t position) const {
        uint64_t address = frame.integers[0];
        for (size_t i = position + 1; i < op.results.size(); i++) {
            const Result &later = op.results[i];
            address += later.parameter >= 0          ? sizeof(void *)
                       : later.type == Type::tensors ? sizeof(Tensors)
                                                     : sizeof(paddle::Tensor);
        }
        return (const void *)address;
    }

    bool is_set(std::string_view flag) const {
        int parameter = op.find_parameter(flag);
        return parameter >= 0 && uint8_t(words[parameter]) != 0;
    }

    void list_result(const Result &result, const phi::TensorBase &impl,
                     const paddle::Tensor *tensor, int index) {
        Operand operand(impl, result.name, index);
        if (list_output(result, operand) && !call_name.empty()) {
            std::lock_guard guard(shared.lock);
            if (tensor) {
                shared.names.name_output(call_name, operand, *tensor);
            } else {
                shared.names.name_copy(static_cast<const phi::DenseTensor &>(impl), call_name);
            }
        }
    }

    /* Returns the op's `impl`: the call's name, or the names of a gradient's outputs. */
    std::string name_call() {
        std::lock_guard guard(shared.lock);
        if (op.name == "contiguous" && op.parameters[0].type == Type::dense_tensor) {
            call_name = shared.names.of(*(const phi::DenseTensor *)words[0], nullptr);
            return "";
        }
        if (!is_own_op_of_api()) {
            return thread.api ? "" : name_gradients();
        }
        auto names = std::make_shared<GradientNames>();
        for_each_input([&](const Parameter &parameter, const phi::TensorBase &impl,
                           const paddle::Tensor *tensor, int index) {
            std::string position = index < 0 ? "" : "[" + std::to_string(index) + "]";
            (*names)[parameter.name + "_grad" + position] = shared.names.of(impl, tensor) + "@Grad";
        });
        thread.api->names = names;
        return call_name = shared.names.next_call(op.name);
    }

    /* The gradient of an op such as `scale` or `cast` is a forward op, whose output is `out`. */
    std::string name_gradients() const {
        std::string text;
        if (!thread.node || !thread.node->names) {
            return text;
        }
        const GradientNames &names = *thread.node->names;
        if (!ends_with(op.stem, "_grad")) {
            bool is_helper = listed(" accumulate contiguous copy full full_like ", op.stem);
            return names.size() == 1 && !is_helper ? "out=" + names.begin()->second : text;
        }
        for (const auto &[output, name] : names) {
            text.append(text.empty() ? "" : "; ").append(output).append("=").append(name);
        }
        return text;
    }

    const Frame &frame;
    std::vector<uint64_t> words;
    std::forward_list<AttachedScalars> scalars;
    std::string call_name;
};

inline uint64_t on_op(Hook &hook, const Frame &frame) {
    const Op *op = nullptr;
    if (shim->active()) {
        carefully([&] { op = &hook.described<Op>(); });
    }
    if (op && !op->understood) {
        carefully([&] {
            shim->notice(NOTICE_OPAQUE, ("Paddle's op " + op->name + " is not traced").c_str());
        });
    }
    if (!op || !op->understood) {
        return hook.call(frame);
    }
    Execution execution(*op, frame);
    bool failed = true;
    carefully([&] { execution.begin(); });
    OnExit leave{[&] { carefully([&] { execution.end(failed); }); }};
    uint64_t result = hook.call(frame);
    failed = false;
    carefully([&] { execution.list_outputs(); });
    return result;
}

} // namespace opsum

#endif
