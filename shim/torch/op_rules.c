#include "shim/torch/op_rules.h"

#include "core/indexing_ops.h"
#include "core/op.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* A name without "::" is in PyTorch's `aten`. */
static const struct op_rule rules[] = {
    {"profiler::* record_stream is_pinned is_same_size is_set_to sym_* _has_same_storage_numel "
     "c10d::barrier c10d::monitored_barrier_",
     .flags = RULE_SILENT},

    {"empty empty_like empty_strided empty_permuted empty_quantized new_empty new_empty_strided "
     "_empty_*_quantized _new_empty_*",
     .traits = OP_ALLOCATES},
    {"_local_scalar_dense equal allclose", .traits = OP_HOST_READ, .flags = RULE_PLAIN},
    {"resolve_conj", .flags = RULE_EXPORTS},
    {"lift_fresh", .traits = OP_VIEW, .flags = RULE_ADOPTS},
    {"_unsafe_view unsafe_split unsafe_split_with_sizes lift as_strided_ detach_ requires_grad_ "
     "resize_ resize_as_ _resize_output_ set_ squeeze_ t_ transpose_ unsqueeze_ _coalesced_ "
     "inductor::_reinterpret_tensor inductor::resize_storage_bytes_",
     .traits = OP_VIEW},

    {"copy_ _foreach_copy_", .traits = OP_COPIES, .flags = RULE_PLAIN, .unread = "self"},
    {"clone _to_copy copy cat stack repeat flip roll constant_pad_nd to_mkldnn _to_dense "
     "_pin_memory alias_copy expand_copy permute_copy view_copy slice_scatter select_scatter",
     .traits = OP_COPIES},
    {INDEXING_WRITES, .flags = RULE_PARTIAL | RULE_INDEXES},
    {"put_ masked_fill_ masked_scatter_ tril_ triu_", .flags = RULE_PARTIAL},
    {INDEXING_READS, .flags = RULE_INDEXES},

    {"fill_ zero_ _foreach_zero_ fill zero zeros_like ones_like full_like new_zeros new_ones "
     "new_full",
     .unread = "self"},
    {"_new_zeros_with_same_feature_meta", .unread = "self other"},
    {"bernoulli_ cauchy_ exponential_ geometric_ log_normal_ normal_ random_ uniform_ rand_like "
     "randn_like randint_like",
     .traits = OP_RANDOM, .unread = "self"},
    {"addmm addmm_ addmv addmv_ addbmm addbmm_ baddbmm baddbmm_ addr addr_ _addmm_activation",
     .flags = RULE_BETA | RULE_PLAIN},
    {"mm bmm sum mean", .flags = RULE_PLAIN},

    {"native_batch_norm batch_norm_update_stats batch_norm_gather_stats* miopen_batch_norm",
     .writes = "running_mean running_var"},
    {"cudnn_batch_norm _batch_norm_with_update", .writes = "running_mean running_var",
     .uninitialized = "result3"},
    {"mkldnn_rnn_layer", .uninitialized = "result3"},
    /* The dropout state is cuDNN's own generator, which these change without saying so. */
    {"_cudnn_rnn", .unread = "dropout_state", .uninitialized = "result3"},
    {"_cudnn_rnn_backward", .unread = "dropout_state"},
    {"_cudnn_init_dropout_state", .uninitialized = "*"},
    {"_ctc_loss", .uninitialized = "result1"},
    {"rrelu_with_noise rrelu_with_noise_", .unread = "noise", .uninitialized = "noise"},
    {"_efficient_attention_forward", .uninitialized = "logsumexp philox_*"},
    {"_scaled_dot_product_*_attention _flash_attention_forward _cudnn_attention_forward",
     .uninitialized = "cum_seq_* philox_* rng_state unused debug_attn_mask log_sumexp"},
    {"quantized::*_prepack onednn::*_prepack", .uninitialized = "*"},

    {"c10d::send", .traits = OP_COLLECTIVE},
    {"c10d::recv_*", .traits = OP_COLLECTIVE, .unread = "tensors", .writes = "tensors"},
    {"c10d::*_", .traits = OP_COLLECTIVE, .unread = "output*", .writes = "output* tensors"},
    {"_c10d_functional*::all_* _c10d_functional*::reduce_* _c10d_functional*::broadcast* "
     "_c10d_functional*::*send* _c10d_functional*::*recv* _c10d_functional*::*p2p*",
     .traits = OP_COLLECTIVE},
    /* To read their argument would be to hash a collective's output before it is complete. */
    {"_c10d_functional::wait_* _c10d_functional::_wrap_*", .traits = OP_VIEW},
    {"fsdp::all_gather_copy_in", .flags = RULE_COMPOSITE},

    {"add add_ sub mul mul_ div relu relu_ clamp_min clamp_min_ threshold_backward",
     .flags = RULE_PARALLEL},
};

static bool has_namespace(const char *name) { return strchr(name, ':') != NULL; }

bool op_rule_lists(const char *list, const char *name) {
    for (const char *at = list; at && *at; at += strspn(at, " ")) {
        char pattern[96];
        int length = (int)strcspn(at, " ");
        snprintf(pattern, sizeof pattern, "%.*s", length, at);
        if (has_namespace(pattern) == has_namespace(name) && fnmatch(pattern, name, 0) == 0) {
            return true;
        }
        at += length;
    }
    return false;
}

const struct op_rule *op_rule_for(const char *name) {
    static const struct op_rule none = {0};
    if (strncmp(name, "aten::", strlen("aten::")) == 0) {
        name += strlen("aten::");
    }
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (op_rule_lists(rules[i].ops, name)) {
            return &rules[i];
        }
    }
    return &none;
}
