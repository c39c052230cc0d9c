/* One run of an op, eager or static, as the recorder sees it. */
#ifndef OPSUM_SHIM_PADDLE_TRACED_OP_HPP
#define OPSUM_SHIM_PADDLE_TRACED_OP_HPP

#include "shim/paddle/attached.hpp"
#include "shim/paddle/traits.hpp"

namespace opsum {

class TracedOp {
  protected:
    explicit TracedOp(const Op &op_) : op(op_) {}

    void list_input(const Parameter &parameter, const phi::TensorBase &impl, int index) {
        if (op.addresses_memory && parameter.name == "x") {
            attach_strides(traced, impl, parameter.name);
        }
        if (!parameter.values_read) {
            shim_operand form = Operand::unread(impl, parameter.name, index);
            shim->input(traced, &form);
            return;
        }
        Operand operand(impl, parameter.name, index);
        bool is_on_gpu = operand.tensor.device == DEVICE_CUDA;
        reads_gpu = reads_gpu || is_on_gpu;
        if (operand.exists && !(op.waits && is_on_gpu)) {
            input_storages.push_back(operand.storage.key);
            shim->input(traced, operand.offered());
        }
    }

    /* False if the output is not listed. */
    bool list_output(const Result &result, Operand &operand) {
        if (!operand.exists || (op.waits && operand.tensor.device == DEVICE_CUDA)) {
            return false;
        }
        /* Paddle decides as it runs whether a result is a view, and checksums both kinds. So a
         * view is hashed too, but its readers are linked to the op that wrote the bytes. */
        if (is_view(operand)) {
            operand.storage = {};
            learnt_traits |= OP_RETURNED_VIEW;
        }
        if (op.traits & OP_ALLOCATES) {
            operand.flags |= OPERAND_FRESH;
        }
        if (result.parameter >= 0) {
            operand.flags |= OPERAND_ARGUMENT;
        }
        if (op.scatters) {
            operand.flags |= OPERAND_PARTIAL;
        }
        if (is_uninitialized(result)) {
            operand.flags |= OPERAND_UNINITIALIZED;
        }
        if (op.uses_other_stream && (reads_gpu || operand.tensor.device == DEVICE_CUDA) &&
            operand.storage.key) {
            operand.flags |= OPERAND_PENDING;
        }
        shim->output(traced, operand.offered());
        ran_on_onednn = ran_on_onednn || operand.is_in_onednn_layout;
        return true;
    }

    void finish(bool failed) {
        if (op.saves_variance && is_training && !failed) {
            attach_vector(shim->output, traced, "ran_on_onednn", &ran_on_onednn, DTYPE_BOOL, 1);
        }
        shim->end(traced, failed ? OP_FAILED : learnt_traits);
    }

    bool shares_an_input(const Operand &operand) const {
        return std::count(input_storages.begin(), input_storages.end(), operand.storage.key) > 0;
    }

    /* So that an output in its memory is no view. */
    void forget_input(const Operand &operand) {
        auto end = std::remove(input_storages.begin(), input_storages.end(), operand.storage.key);
        input_storages.erase(end, input_storages.end());
    }

    const Op &op;
    shim_op *traced = nullptr;
    bool is_training = true;

  private:
    bool is_uninitialized(const Result &result) const {
        return listed(workspaces, result.name) ||
               (!is_training && listed(training_outputs, op.stem + "." + result.name));
    }

    /* Other ops share memory with an input too, but write it: a gradient may reuse its argument. */
    bool is_view(const Operand &operand) const {
        return op.traits & OP_COPIES && !(op.traits & OP_IN_PLACE) && shares_an_input(operand);
    }

    std::vector<const void *> input_storages;
    uint32_t learnt_traits = 0;
    bool reads_gpu = false;
    bool ran_on_onednn = false; /* only such a kernel gives a result that layout */
};

} // namespace opsum

#endif
