#include "reference/ops/common.h"

enum { BATCH, KEY_HEAD, SHARING_HEAD, QUERY, KEY };

/* From [batch, head, ...] to [batch, key head, the query heads that share it, ...]. */
static struct node *group_heads(struct plan *plan, struct node *x, int64_t key_heads) {
    while (x->shape.ndim < 4) {
        x = unsqueeze(plan, x, 0);
    }
    const int64_t *sizes = x->shape.sizes;
    return reshape(plan, x, SHAPE(sizes[0], sizes[1] == 1 ? 1 : key_heads, -1, sizes[2], sizes[3]));
}

/* Binds `scores`, scaled and masked, and frames their rows. */
static void frame_scores(struct plan *plan) {
    int64_t key_heads = size_along(plan, need(plan, "key"), -3);
    if (lookup(plan, "logsumexp")) {
        bind(plan, "logsumexp", formula(plan, "column(logsumexp)"));
    }
    for (const char *const *name = NAMES("query", "key", "value", "attn_mask", "attn_bias",
                                         "grad_out", "out", "logsumexp");
         *name; name++) {
        struct node *x = lookup(plan, *name);
        bind(plan, *name, x ? group_heads(plan, x, key_heads) : NULL);
    }
    double width = (double)size_along(plan, need(plan, "query"), -1);
    bind(plan, "scale", number_node(plan, attr_number(plan, "scale", 1 / sqrt(width))));
    approximate(plan);
    struct node *scores =
        formula(plan, "(query @ transposed(key)) * scale + (attn_mask ? attn_bias ? 0)");
    if (attr_integer(plan, "is_causal", 0)) {
        scores = EVALUATE(plan, "where(b <= c, a, -INF)", scores,
                          indices_along(plan, scores->shape, KEY),
                          indices_along(plan, scores->shape, QUERY));
    }
    bind(plan, "scores", scores);
    set_frame(plan, scores, 1U << KEY);
}

static void plan_forward(struct plan *plan) {
    frame_scores(plan);
    formula(plan, "blind = amax(scores) == -INF; "
                  "result0 := where(blind, 0, narrow(softmax(scores)) @ value)");
}

static void expect_summed_over_heads(struct plan *plan, const char *output, const char *text) {
    struct node *x = formula(plan, text);
    expect(plan, output, reduce(plan, x, x->shape, 1U << SHARING_HEAD, REDUCE_SUM));
}

static void plan_backward(struct plan *plan) {
    frame_scores(plan);
    set_frame(plan, need(plan, "out"), 1U << KEY);
    formula(plan, "p = exp(scores - logsumexp); "
                  "ds = narrow(p * (grad_out @ transposed(value) - sum(narrow(grad_out * out)))); "
                  "result0 := (ds @ key) * scale");
    expect_summed_over_heads(plan, "result1", "narrow((transposed(ds) @ query) * scale)");
    expect_summed_over_heads(plan, "result2", "narrow(transposed(narrow(p)) @ grad_out)");
}

/* From [batch, token, width] to [batch, head, token, the head's width], by one third of the
 * weights. */
static struct node *project_heads(struct plan *plan, const char *name, int third) {
    struct node *x = EVALUATE(plan, "narrow(narrow(a @ transposed(b)) + c)", need(plan, name),
                              chunk(plan, need(plan, "qkv_weight"), 0, third, 3),
                              chunk(plan, need(plan, "qkv_bias"), 0, third, 3));
    struct shape heads =
        SHAPE(size_along(plan, x, 0), size_along(plan, x, 1), need_integer(plan, "num_head"), -1);
    return transpose(plan, reshape(plan, x, heads), 1, 2);
}

/* Three products in a row: added in the worst case, their errors would leave no useful bound. */
static void plan_multi_head(struct plan *plan) {
    plan->draft.independent = true;
    struct node *query = project_heads(plan, "query", 0);
    struct node *scores = EVALUATE(
        plan, "narrow(narrow(a * c) @ transposed(b))", query, project_heads(plan, "key", 1),
        number_node(plan, 1 / sqrt((double)size_along(plan, query, -1))));
    set_frame(plan, scores, 1U << 3);
    bind(plan, "p", EVALUATE(plan, "narrow(softmax(a))", scores));
    struct node *heads = EVALUATE(plan, "narrow(p @ a)", project_heads(plan, "value", 2));
    EVALUATE(plan, "result0 := narrow(a @ transposed(proj_weight)) + proj_bias",
             reshape(plan, transpose(plan, heads, 1, 2), need(plan, "query")->shape));
    set_frame(plan, scores, need_integer(plan, "average_attn_weights") ? 1U << 1 : 0);
}

static const struct op_row rows[] = {
    {"_native_multi_head_attention", plan_multi_head, "result1 := narrow(sum(p)) / count",
     .ignored = "embed_dim need_weights mask_type"},
    {"_scaled_dot_product_flash_attention_for_cpu", plan_forward,
     "result1 := where(blind, 0, within(narrow(logsumexp(scores)), 64))", "dropout_p=0"},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", plan_backward, NULL, "dropout_p=0"},
    {"_scaled_dot_product_flash_attention _scaled_dot_product_efficient_attention "
     "_scaled_dot_product_cudnn_attention",
     plan_forward, NULL, "dropout_p=0",
     "compute_log_sumexp return_debug_mask logsumexp log_sumexp cum_seq_q cum_seq_k philox_seed "
     "philox_offset rng_state unused debug_attn_mask"},
};

const struct op_group torch_attention_ops = {"Attention", ROWS(rows)};
