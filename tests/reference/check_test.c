#include "reference/backend.h"
#include "reference/check.h"
#include "reference/sample.h"

#include <criterion/criterion.h>

enum { SIDE = 200, INNER = 3 };

static float ones[SIDE * INNER], products[SIDE * SIDE];
static const int64_t tall[] = {SIDE, INNER}, wide[] = {INNER, SIDE}, square[] = {SIDE, SIDE};
static int64_t dot_products;

static struct operand matrix(const char *name, const float *data, const int64_t *shape) {
    return (struct operand){name,
                            {.data = data, .dtype = DTYPE_FLOAT32, .ndim = 2, .shape = shape}};
}

static void fill(void) {
    for (int i = 0; i < SIDE * SIDE; i++) {
        ones[i % (SIDE * INNER)] = 1;
        products[i] = INNER;
    }
}

static bool check_product(const struct check_options *options, struct check *check) {
    struct operand operands[] = {matrix("self", ones, tall), matrix("mat2", ones, wide),
                                 matrix("result", products, square)};
    struct call call = {LAYER_TORCH, "aten::mm", "{}", NULL, operands, operands + 2, 2, 1};
    return check_call(&call, options, check);
}

static bool count_and_evaluate(const struct backend *backend, const struct kernel_spec *spec,
                               const struct item_batch *batch, struct bounded_value *results) {
    if (spec->kind == KERNEL_STENCIL) {
        dot_products += batch->count;
    }
    return !backend->context && cpu_backend.evaluate(&cpu_backend, spec, batch, results);
}

static void count_calls(void *context, double share) {
    cr_assert(share > 0 && share <= 1);
    ++*(int *)context;
}

TestSuite(check, .init = fill);

Test(check, a_sample_computes_only_the_elements_that_it_compares) {
    struct backend counting = {count_and_evaluate, 1e9, NULL};
    struct check check;
    cr_assert(check_product(&(struct check_options){.backend = &counting}, &check));
    cr_assert_eq(check.verdict, CHECK_PASS);
    cr_assert_eq(check.total, SIDE * SIDE);
    cr_assert(check.compared > SAMPLE_SIZE / 2 && check.compared <= SAMPLE_SIZE);
    cr_assert_eq(dot_products, check.compared);
}

Test(check, a_large_check_is_split_and_shows_progress) {
    struct backend small_batches = {count_and_evaluate, 1e4, NULL};
    int calls = 0;
    struct check check;
    struct check_options options = {.every_element = true,
                                    .backend = &small_batches,
                                    .progress = count_calls,
                                    .context = &calls};
    products[12345] = INNER + 1;
    cr_assert(check_product(&options, &check));
    cr_assert_eq(dot_products, SIDE * SIDE);
    cr_assert_eq(check.outside, 1);
    cr_assert_eq(check.worst.scalar, 12345);
    cr_assert_gt(calls, 10);
}

Test(check, a_probe_gets_the_right_value_of_its_element) {
    struct finding probe = {.scalar = 77};
    struct check check;
    products[77] = 0;
    cr_assert(check_product(
        &(struct check_options){.every_element = true, .probes = &probe, .probe_count = 1},
        &check));
    cr_assert(probe.outside && probe.got == 0 && probe.right == INNER);
}

Test(check, a_backend_that_fails_passes_nothing) {
    struct backend failing = {count_and_evaluate, 1e9, &failing};
    struct check check;
    cr_assert_not(check_product(&(struct check_options){.backend = &failing}, &check));
    cr_assert_eq(check.verdict, CHECK_UNSUPPORTED);
}

Test(check, a_sample_of_a_sparse_result_holds_its_entries) {
    static float dense[SIDE * SIDE];
    dense[77 * SIDE + 131] = 5;
    static const int64_t one[] = {1}, two_by_one[] = {2, 1}, indices[] = {77, 131};
    float value = 5;
    struct operand operands[] = {
        matrix("self", dense, square),
        matrix("result", NULL, square),
        {"result.values()", {.data = &value, .dtype = DTYPE_FLOAT32, .ndim = 1, .shape = one}},
        {"result.indices()",
         {.data = indices, .dtype = DTYPE_INT64, .ndim = 2, .shape = two_by_one}}};
    struct call call = {LAYER_TORCH, "aten::_to_sparse", "{}", NULL, operands, operands + 1, 1, 3};
    struct check check;
    cr_assert(check_call(&call, &(struct check_options){0}, &check));
    cr_assert_eq(check.verdict, CHECK_PASS);
    value = 0;
    cr_assert(check_call(&call, &(struct check_options){0}, &check));
    cr_assert_eq(check.verdict, CHECK_FAIL);
}
