#include "reference/formula/parser.h"
#include "reference/graph/stage.h"
#include "reference/list_items.h"
#include "reference/ops/table.h"

#include <criterion/criterion.h>
#include <ctype.h>

static const double x[] = {1, 2, 4}, first[] = {10}, second[] = {20}, scalars[] = {7, 8};
static const int64_t one[] = {1, 1}, two[] = {2}, three[] = {3};

#define VECTOR(name, values, sizes)                                                                \
    {                                                                                              \
        name, { .data = (values), .dtype = DTYPE_FLOAT64, .ndim = 1, .shape = (sizes) }            \
    }

static struct operand inputs[] = {VECTOR("x", x, three), VECTOR("self[0]", first, one),
                                  VECTOR("self[1]", second, one), VECTOR("scalars", scalars, two)};
static struct operand outputs[] = {VECTOR("result0", x, three), VECTOR("result1", x, three)};
static const struct call call = {LAYER_TORCH, "aten::test", NULL, NULL, inputs, outputs, 4, 2};
static const struct check_options options;

static bool input_read[COUNT_OF(inputs)], output_known[COUNT_OF(outputs)];
static char reason[200];
static struct plan plan;

static void start_plan(void) {
    json_t *attrs = json_pack("{sf sn ss s[ii] s{sf sf}}", "alpha", 0.5, "bias", "mode", "fast",
                              "weights", 3, 5, "z", "re", 3.0, "im", 4.0);
    plan = (struct plan){.call = &call,
                         .options = &options,
                         .attrs = attrs,
                         .unread_attrs = json_copy(attrs),
                         .input_read = input_read,
                         .output_known = output_known,
                         .list_index = -1,
                         .reason = reason,
                         .reason_size = sizeof reason};
    plan_state_start(&plan);
}

static void free_plan(void) {
    plan_state_free(&plan);
    json_decref(plan.attrs);
    json_decref(plan.unread_attrs);
}

/* Why the formula is unsupported, or "". */
static const char *error_in(const char *text) {
    reason[0] = '\0';
    if (setjmp(plan.on_unsupported) == 0) {
        formula_evaluate(&plan, text);
    }
    return reason;
}

static double first_element(struct node *node) { return node_values(&plan, node)[0].number; }

static double number_of(const char *text) {
    if (setjmp(plan.on_unsupported) != 0) {
        cr_assert_fail("%s: %s", text, reason);
    }
    return first_element(formula_evaluate(&plan, text));
}

static bool has_error(const char *text, const char *part) {
    return strstr(error_in(text), part) != NULL;
}

TestSuite(formula, .init = start_plan, .fini = free_plan);

Test(formula, products_bind_tighter_than_sums_and_sums_than_comparisons) {
    cr_assert_eq(number_of("2 + 3 * 4"), 14);
    cr_assert_eq(number_of("2 * 3 + 4"), 10);
    cr_assert_eq(number_of("(2 + 3) * 4"), 20);
    cr_assert_eq(number_of("5 + 1 < 3 * 3"), 1);
    cr_assert_eq(number_of("3 + x @ column(x)"), 24);
}

Test(formula, operators_of_one_level_group_from_the_left) {
    cr_assert_eq(number_of("10 - 4 - 3"), 3);
    cr_assert_eq(number_of("24 / 4 / 2"), 3);
    cr_assert_eq(number_of("3 > 2 > 1"), 0);
}

Test(formula, a_minus_sign_takes_only_the_next_operand) {
    cr_assert_eq(number_of("-2 + 5"), 3);
    cr_assert_eq(number_of("2 - -3"), 5);
    cr_assert_eq(number_of("-INF"), -INFINITY);
}

Test(formula, each_comparison_gives_zero_or_one) {
    cr_assert_eq(number_of("(2 < 2) + 2 * (2 <= 2) + 4 * (2 == 2) + 8 * (2 != 2)"), 6);
    cr_assert_eq(number_of("(3 > 2) + 2 * (2 > 2) + 4 * (2 >= 2) + 8 * (1 >= 2)"), 5);
}

Test(formula, only_a_number_of_digits_alone_is_an_integer) {
    cr_assert(formula_evaluate(&plan, "12")->integer);
    cr_assert_not(formula_evaluate(&plan, "12.0")->integer);
    cr_assert_not(formula_evaluate(&plan, "1e2")->integer);
}

Test(formula, a_name_is_a_binding_or_else_an_input_or_an_attr) {
    cr_assert_eq(number_of("x + alpha"), 1.5);
    cr_assert(input_read[0]);
    cr_assert_null(json_object_get(plan.unread_attrs, "alpha"));
    cr_assert_eq(number_of("x = x + 5; x = 2 * x; x"), 12);
}

Test(formula, alternatives_give_the_first_that_is_present_and_leave_the_rest_unread) {
    cr_assert_eq(number_of("absent ? bias ? 9"), 9);
    cr_assert_eq(number_of("absent ? alpha ? x ? 9"), 0.5);
    cr_assert_not(input_read[0]);
}

Test(formula, calls_nest_and_take_expressions) {
    cr_assert_eq(number_of("where(1 > 2, 5, max(2 + 1, min(8, 4)))"), 4);
    cr_assert_eq(number_of("abs(z)"), 5);
}

Test(formula, reductions_run_over_the_frame) {
    cr_assert(has_error("sum(x)", "reduces over nothing"));
    formula_set_frame(&plan, formula_evaluate(&plan, "x"), 1);
    cr_assert_eq(number_of("sum(x) + 10 * prod(x) + 100 * argmax(x) + 1000 * count"), 3287);
}

Test(formula, a_definition_leaves_its_callers_names_alone) {
    cr_assert_eq(number_of("a = 100; r = 200; clamp(9, 2, 5) + remainder(-1, 3) + a + r"), 307);
}

Test(formula, a_missing_argument_is_not_taken_from_the_caller) {
    cr_assert(has_error("c = 5; clamp(9, 2)", "gives 'clamp' 2 arguments instead of 3"));
    cr_assert(has_error("c = 1; d = 0; pow(z)", "gives 'pow' 1 arguments instead of 2"));
}

Test(formula, an_extra_argument_is_an_error) {
    cr_assert(has_error("square(2, 3)", "gives 'square' 2 arguments instead of 1"));
    cr_assert(has_error("exp(2, 3)", "gives 'exp' 2 arguments instead of 1"));
    cr_assert(has_error("column(x, 3)", "gives 'column' 2 arguments instead of 1"));
}

Test(formula, only_the_outputs_that_the_call_has_are_stated) {
    cr_assert_null(formula_evaluate(&plan, "result7 := absent + 1; result1 := 6 * x"));
    cr_assert_eq(plan.state.expectations.count, 1);
    cr_assert_eq(plan.state.expectations.items[0].output, 1);
    cr_assert_eq(first_element(plan.state.expectations.items[0].node), 6);
}

Test(formula, in_an_op_on_lists_a_name_stands_for_the_current_item) {
    plan.lists = op_table_layer(LAYER_TORCH)->lists;
    plan.list_index = 1;
    struct list_items *items = list_items_make(&call, 2);
    plan.call = &list_items_get(items, 1)->call;
    cr_assert_eq(number_of("self"), 20);
    cr_assert_eq(number_of("weight"), 5);
    cr_assert_eq(number_of("other"), 8);
    list_items_free(items);
}

Test(formula, the_synonyms_of_lists_do_not_hold_for_other_ops) {
    cr_assert(has_error("other", "needs its argument 'other'"));
}

Test(formula, an_error_names_what_is_wrong) {
    cr_assert(has_error("1 + absent", "needs its argument 'absent'"));
    cr_assert(has_error("mode", "needs a number for its argument 'mode'"));
    cr_assert(has_error("sqr(2)", "unknown function 'sqr'"));
    cr_assert(has_error("1 + * 2", "formula at '* 2'"));
    cr_assert(has_error("1 2", "formula at '2'"));
    cr_assert(has_error("(1 + 2", "formula at ''"));
    cr_assert(has_error("max(1, 2", "formula at ''"));
    cr_assert(has_error("max(1, 2, 3, 4, 5)", "formula at ', 5)'"));
}

/* Binds each word to a matrix of one element, and turns `:=` into `=` so that nothing is skipped.
 */
static const char *error_with_any_arguments(const char *text) {
    struct tensor matrix = {.data = x, .dtype = DTYPE_FLOAT64, .ndim = 2, .shape = one};
    struct node *node = node_from_tensor(&plan, "any", &matrix);
    char *copy = plan_allocate(&plan, (int64_t)strlen(text) + 1, 1);
    for (size_t i = 0; text[i]; i++) {
        copy[i] = text[i];
        if (text[i] == ':') {
            copy[i] = ' ';
        }
        int length = 0;
        while (isalnum(text[i + length]) || text[i + length] == '_') {
            length++;
        }
        formula_bind(&plan, plan_text(&plan, "%.*s", length, text + i), node);
    }
    formula_set_frame(&plan, node, 1);
    return error_in(copy);
}

static int check_group(const struct op_group *group) {
    int formulas = 0;
    for (const struct op_row *row = group->rows; row < group->rows + group->count; row++) {
        if (row->formula) {
            cr_expect_str_empty(error_with_any_arguments(row->formula), "%s: %s", row->names,
                                reason);
            plan_state_free(&plan);
            plan_state_start(&plan);
            formulas++;
        }
    }
    return formulas;
}

Test(formula, every_row_of_the_table_parses_and_calls_known_functions) {
    cr_assert_str_not_empty(error_with_any_arguments("out := sqr(self)"));
    int formulas = 0;
    for (const struct op_layer *const *layer = op_table_layers; *layer; layer++) {
        for (const struct op_group *const *group = (*layer)->groups; *group; group++) {
            formulas += check_group(*group);
        }
    }
    cr_assert_gt(formulas, 200);
}
