/* PyTorch's groups of rows, and how its op names and its ops on lists map onto them. */
#include "reference/ops/common.h"

#include <stdlib.h>

extern const struct op_group torch_arithmetic_ops;
extern const struct op_group torch_activation_ops;
extern const struct op_group torch_creation_ops;
extern const struct op_group torch_reduction_ops;
extern const struct op_group torch_loss_ops;
extern const struct op_group torch_matmul_ops;
extern const struct op_group torch_attention_ops;
extern const struct op_group torch_convolution_ops;
extern const struct op_group torch_pooling_ops;
extern const struct op_group torch_interpolation_ops;
extern const struct op_group torch_normalization_ops;
extern const struct op_group torch_indexing_ops;
extern const struct op_group torch_movement_ops;
extern const struct op_group torch_recurrent_ops;
extern const struct op_group torch_optimizer_ops;
extern const struct op_group torch_special_ops;
extern const struct op_group torch_sorting_ops;
extern const struct op_group torch_histogram_ops;
extern const struct op_group torch_distance_ops;
extern const struct op_group torch_linalg_ops;
extern const struct op_group torch_signal_ops;
extern const struct op_group torch_rearranging_ops;
extern const struct op_group torch_bag_ops;
extern const struct op_group torch_least_squares_ops;
extern const struct op_group torch_segment_ops;
extern const struct op_group torch_strided_ops;
extern const struct op_group torch_sparse_ops;
extern const struct op_group torch_quantized_ops;
extern const struct form_rule torch_quantized_rules[];
extern const struct form_rule torch_matrix_rules[];
extern const struct form_rule torch_shape_rules[];
extern const struct form_rule torch_dtype_rules[];

static const struct op_group *const groups[] = {
    &torch_arithmetic_ops,
    &torch_activation_ops,
    &torch_creation_ops,
    &torch_reduction_ops,
    &torch_loss_ops,
    &torch_matmul_ops,
    &torch_attention_ops,
    &torch_convolution_ops,
    &torch_pooling_ops,
    &torch_interpolation_ops,
    &torch_normalization_ops,
    &torch_indexing_ops,
    &torch_movement_ops,
    &torch_recurrent_ops,
    &torch_optimizer_ops,
    &torch_special_ops,
    &torch_sorting_ops,
    &torch_histogram_ops,
    &torch_distance_ops,
    &torch_linalg_ops,
    &torch_least_squares_ops,
    &torch_signal_ops,
    &torch_rearranging_ops,
    &torch_strided_ops,
    &torch_bag_ops,
    &torch_segment_ops,
    &torch_sparse_ops,
    &torch_quantized_ops,
    NULL,
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *skip_prefix(const char *text, const char *prefix) {
    return starts_with(text, prefix) ? text + strlen(prefix) : text;
}

/* "aten::_foreach_add_" is "add". */
static const char *base_name(struct plan *plan) {
    const char *name = skip_prefix(plan->call->name, "aten::");
    return ops_strip_in_place(plan, skip_prefix(name, "_foreach_"));
}

static int64_t items_listed(const struct operand *operands, int64_t count) {
    int64_t length = 0;
    for (int64_t i = 0; i < count; i++) {
        const char *bracket = strchr(operands[i].name, '[');
        int64_t index = bracket ? strtoll(bracket + 1, NULL, 10) : 0;
        if (index >= length && index < count) {
            length = index + 1;
        }
    }
    return length;
}

static int64_t list_length(const struct call *call) {
    if (!starts_with(call->name, "aten::_foreach_") &&
        !starts_with(call->name, "aten::_fused_adam") &&
        !starts_with(call->name, "aten::_fused_sgd")) {
        return -1;
    }
    int64_t of_inputs = items_listed(call->inputs, call->input_count);
    int64_t of_outputs = items_listed(call->outputs, call->output_count);
    return of_inputs > of_outputs ? of_inputs : of_outputs;
}

/* What the _foreach_ forms call the arguments of the ops that they repeat. */
static const char *const list_synonyms[][2] = {
    {"other", "scalar"},   {"other", "scalars"}, {"value", "scalars"}, {"end", "tensors1"},
    {"weight", "weights"}, {"min", "scalar"},    {"min", "scalars"},   {"min", "other"},
    {"max", "scalar"},     {"max", "scalars"},   {"max", "other"},     {NULL, NULL}};

static const char *const list_results[] = {"out", "self", NULL};

static const struct list_rules lists = {.length = list_length,
                                        .synonyms = list_synonyms,
                                        .scalars_input = "scalars",
                                        .result_names = list_results};

static bool is_given(const char *output) {
    return strcmp(output, "out") == 0 || strcmp(output, "self") == 0 ||
           starts_with(output, "out[") || starts_with(output, "self[");
}

static const struct form_rule *const form_tables[] = {
    torch_shape_rules, torch_dtype_rules, torch_matrix_rules, torch_quantized_rules, NULL};

static const struct form_rules forms = {
    .main_output = "result", .tables = form_tables, .is_given = is_given};

const struct op_layer torch_op_layer = {.layer = LAYER_TORCH,
                                        .groups = groups,
                                        .base_name = base_name,
                                        .lists = &lists,
                                        .forms = &forms};
