/* What Paddle's descriptions of its ops leave unsaid. */
#ifndef OPSUM_SHIM_PADDLE_TRAITS_HPP
#define OPSUM_SHIM_PADDLE_TRAITS_HPP

#include "shim/paddle/operands.hpp"

namespace opsum {

/* Names are those of the ops that are not in place, between spaces. */
constexpr std::string_view random_ops =
    " bernoulli binomial class_center_sample dirichlet dropout exponential fused_dropout_add"
    " gaussian gaussian_inplace gumbel_softmax multinomial poisson randint random randperm rrelu"
    " shuffle_batch standard_gamma top_p_sampling truncated_gaussian_random uniform"
    " uniform_inplace ";

constexpr std::string_view allocating_ops = " empty empty_like ";

constexpr std::string_view copying_ops =
    " as_strided assign assign_out cast concat contiguous copy copy_to expand fetch flatten"
    " onednn_to_paddle_layout reshape shadow_feed shadow_feed_tensors slice split split_with_num"
    " squeeze stack strided_slice transpose unbind unsqueeze view_dtype view_shape ";

/* They change only some of the elements of their first argument. */
constexpr std::string_view scattering_ops =
    " fill_diagonal fill_diagonal_tensor index_elementwise_put index_elementwise_put_with_tensor"
    " index_put masked_fill put_along_axis scatter set_value set_value_with_tensor ";

/* On a GPU these may return while another stream still writes their result: a blocking copy uses
 * the default stream, and a collective that of its communicator. */
constexpr std::string_view other_stream_ops =
    " all_gather all_reduce all_to_all broadcast c_allreduce_sum c_concat c_scatter copy copy_to"
    " global_gather global_scatter memcpy_d2h mp_allreduce_sum partial_allgather reduce"
    " reduce_scatter ";

/* They only wait for a stream, so their tensors are not ready before them. */
constexpr std::string_view waiting_ops = " sync_calc_stream sync_comm_stream ";

/* Read only for their shape, or wholly overwritten. */
constexpr std::string_view unread_inputs =
    " assign_out.output assign_value.output empty_like.x expand_as.y exponential.x fill.x"
    " full.output full_like.x gaussian_inplace.x numel.x random.x shape.input shape64.input"
    " uniform_inplace.x ";

/* Workspaces, parts of which a kernel never writes. They come back as inputs of the gradient. */
constexpr std::string_view workspaces =
    " dropout_state_out dropout_state_in reserve reserve_space ";

/* Allocated, but left unwritten when the op is not training. */
constexpr std::string_view training_outputs =
    " batch_norm.saved_mean batch_norm.saved_variance dropout.mask ";

/* Their attrs are offsets in the memory of `x`. */
constexpr std::string_view addressing_ops =
    " index_elementwise_get index_elementwise_get_grad index_elementwise_put"
    " index_elementwise_put_grad index_elementwise_put_with_tensor"
    " index_elementwise_put_with_tensor_grad ";

/* Their oneDNN kernels save the variance, and the others its inverse root. */
constexpr std::string_view variance_saving_ops = " batch_norm batch_norm_grad ";

inline bool listed(std::string_view list, std::string_view name) {
    return list.find(" " + std::string(name) + " ") != list.npos;
}

struct Op : Signature {
    std::string stem; /* without the '_' of an op that works in place */
    uint32_t traits = 0;
    bool scatters, uses_other_stream, waits, addresses_memory, saves_variance;

    explicit Op(const char *symbol) : Op(Signature(symbol)) {}

    explicit Op(Signature signature) : Signature(std::move(signature)) {
        stem = ends_with(name, "_") ? name.substr(0, name.size() - 1) : name;
        if (stem != name) {
            traits |= OP_IN_PLACE;
        }
        if (listed(random_ops, stem)) {
            traits |= OP_RANDOM;
        }
        if (listed(allocating_ops, stem)) {
            traits |= OP_ALLOCATES;
        }
        if (listed(copying_ops, stem)) {
            traits |= OP_COPIES;
        }
        scatters = stem != name && listed(scattering_ops, stem);
        uses_other_stream = listed(other_stream_ops, stem);
        waits = listed(waiting_ops, stem);
        addresses_memory = listed(addressing_ops, stem);
        saves_variance = listed(variance_saving_ops, stem);
        for (Parameter &parameter : parameters) {
            if (listed(unread_inputs, stem + "." + parameter.name) ||
                listed(workspaces, parameter.name)) {
                parameter.values_read = false;
            }
        }
    }
};

} // namespace opsum

#endif
