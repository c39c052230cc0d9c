#include "reference/judge.h"

#include "reference/bound_width.h"
#include "reference/formula/parser.h"
#include "reference/graph/stage.h"
#include "reference/sample.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

enum { ELEMENTS_AT_ONCE = 1 << 20 };

struct judge {
    struct plan *plan;
    struct check *check;
    int64_t output;
    const struct tensor *tensor;
    bool is_derived, has_worst;
    int parts;
    int64_t compared, undetermined;
    struct bound_width width;
    int64_t rows, columns;
    struct error_map map;
};

/* A narrow result may have passed through float32, and so have been rounded twice. */
static double stored_limit(double number, enum dtype dtype, double (*outer)(double, double)) {
    double limit = round_to_dtype(number, dtype);
    bool is_narrow = dtype != DTYPE_FLOAT32 && dtype != DTYPE_FLOAT64;
    return is_narrow ? outer(limit, round_to_dtype((float)number, dtype)) : limit;
}

/* A scalar passes if it lies in the reference's interval, with both ends rounded to the output's
 * type. False where nothing can be said: the interval is unbounded, or overflows a float8, which
 * some kernels saturate. */
static bool compare_scalar(struct finding *finding, struct bounded_value right, enum dtype dtype) {
    double got = finding->got;
    double low = right.number - right.error;
    double high = right.number + right.error;
    if (plan_dtype_is_inexact(dtype)) {
        low = stored_limit(low, dtype, smaller);
        high = stored_limit(high, dtype, larger);
    }
    bool is_float8 = plan_dtype_is_inexact(dtype) && dtype_size(dtype) == 1;
    if (!isfinite(right.error) || (is_float8 && isinf(low + high))) {
        return false;
    }
    bool same = got == right.number || (isnan(got) && isnan(right.number));
    bool flushed = got == 0 && plan_dtype_is_inexact(dtype) &&
                   fabs(right.number) < (dtype == DTYPE_FLOAT64 ? DBL_MIN : FLT_MIN);
    double reach = larger(high - right.number, right.number - low);
    finding->right = right.number;
    finding->outside = !same && !flushed && !(got >= low && got <= high);
    finding->bound = isfinite(reach) ? reach : right.error;
    finding->error = same ? 0 : fabs(got - right.number);
    if (isnan(finding->error)) {
        finding->error = INFINITY;
    }
    /* What passed, such as a flushed subnormal, is never reported as beyond its bound. */
    if (!finding->outside && finding->error > finding->bound) {
        finding->bound = finding->error;
    }
    return finding->outside || !(isinf(low) && low == -high);
}

static double severity(const struct finding *finding) {
    if (finding->error == 0 || (isinf(finding->error) && !finding->outside)) {
        return 0;
    }
    return finding->error / finding->bound;
}

static bool is_worse(const struct finding *a, const struct finding *b) {
    if (a->outside != b->outside) {
        return a->outside;
    }
    return severity(a) > severity(b) || (severity(a) == severity(b) && a->error > b->error);
}

static void start_map(struct judge *judge, struct shape shape) {
    judge->columns = shape.ndim ? shape.sizes[shape.ndim - 1] : 1;
    judge->rows = shape_span(shape, 0, shape.ndim - 1);
    judge->map.rows = judge->rows < MAP_SIDE ? (int)judge->rows : MAP_SIDE;
    judge->map.columns = judge->columns < MAP_SIDE ? (int)judge->columns : MAP_SIDE;
}

static void add_to_map(struct judge *judge, const struct finding *finding) {
    struct error_map *map = &judge->map;
    int64_t element = judge->parts == 2 ? finding->scalar / 2 : finding->scalar;
    int64_t row = element / judge->columns * map->rows / judge->rows;
    int64_t column = element % judge->columns * map->columns / judge->columns;
    int64_t cell = row * map->columns + column;
    map->compared[cell]++;
    if (finding->outside) {
        map->outside[cell]++;
    }
}

static void judge_scalar(struct judge *judge, int64_t scalar, struct bounded_value right) {
    const struct tensor *tensor = judge->tensor;
    const struct check_options *options = judge->plan->options;
    struct check *check = judge->check;
    struct finding finding = {.output = judge->output,
                              .scalar = scalar,
                              .got = element_load(tensor->dtype, tensor->data, scalar)};
    if (!compare_scalar(&finding, right, dtype_component(tensor->dtype))) {
        judge->undetermined++;
        return;
    }
    if (check->compared == 0 || is_worse(&finding, &check->worst)) {
        check->worst = finding;
        judge->has_worst = true;
    }
    check->compared++;
    judge->compared++;
    if (finding.outside) {
        check->outside++;
    }
    add_to_map(judge, &finding);
    bound_width_add(&judge->width, right, dtype_component(tensor->dtype));
    for (int64_t i = 0; i < options->probe_count && !judge->is_derived; i++) {
        if (options->probes[i].scalar == scalar && options->probes[i].output == judge->output) {
            options->probes[i] = finding;
        }
    }
}

/* Complex kernels are accurate in modulus, not part by part, and differ about infinities. */
static void judge_complex(struct judge *judge, int64_t element, struct bounded_value real,
                          struct bounded_value imaginary) {
    double error = real.error + imaginary.error;
    if (!isfinite(real.number + imaginary.number)) {
        const struct tensor *tensor = judge->tensor;
        double got = element_load(tensor->dtype, tensor->data, 2 * element) +
                     element_load(tensor->dtype, tensor->data, 2 * element + 1);
        error = isfinite(got) ? 0 : INFINITY;
    }
    judge_scalar(judge, 2 * element, value_of(real.number, error));
    judge_scalar(judge, 2 * element + 1, value_of(imaginary.number, error));
}

static void judge_elements(struct judge *judge, struct stage stages[2], const int64_t *elements,
                           int64_t count) {
    int64_t most = count < ELEMENTS_AT_ONCE ? count : ELEMENTS_AT_ONCE;
    struct bounded_value *values = plan_allocate(judge->plan, judge->parts * most, sizeof *values);
    for (int64_t first = 0; first < count; first += most) {
        int64_t size = count - first < most ? count - first : most;
        for (int part = 0; part < judge->parts; part++) {
            stage_run(judge->plan, &stages[part], elements, first, size, values + part * most);
        }
        for (int64_t i = 0; i < size; i++) {
            int64_t element = elements ? elements[i] : first + i;
            if (judge->parts == 2) {
                judge_complex(judge, element, values[i], values[most + i]);
            } else {
                judge_scalar(judge, element, values[i]);
            }
        }
    }
}

/* Its numbers, without their bounds. */
static const struct tensor *derived_tensor(struct plan *plan, struct node *x) {
    int parts = x->imaginary ? 2 : 1;
    int64_t count = shape_count(x->shape);
    double *numbers = plan_allocate(plan, parts * count, sizeof *numbers);
    for (int part = 0; part < parts; part++) {
        const struct bounded_value *values =
            node_values(plan, EVALUATE(plan, part ? "imag(a)" : "real(a)", x));
        for (int64_t i = 0; i < count; i++) {
            numbers[parts * i + part] = values[i].number;
        }
    }
    struct tensor *tensor = plan_allocate(plan, 1, sizeof *tensor);
    *tensor = (struct tensor){.data = numbers,
                              .dtype = x->imaginary ? DTYPE_COMPLEX128 : DTYPE_FLOAT64,
                              .ndim = x->shape.ndim,
                              .shape = x->shape.sizes};
    return tensor;
}

static void name_derived_worst(struct judge *judge, const char *name) {
    const struct tensor *tensor = judge->tensor;
    struct check *check = judge->check;
    int64_t element = check->worst.scalar / judge->parts;
    const char *indices = "";
    for (int dim = 0; dim < tensor->ndim; dim++) {
        indices = plan_text(judge->plan, "%s%s%" PRId64, indices, dim ? "," : "",
                            element / tensor_stride(tensor, dim) % tensor->shape[dim]);
    }
    snprintf(check->derived, sizeof check->derived, "(%s)[%s]", name, indices);
    check->worst.scalar = 0;
}

void judge_output(struct plan *plan, struct expectation expectation, struct check *check,
                  struct doubts *doubts) {
    const struct operand *output = &plan->call->outputs[expectation.output];
    const struct tensor *tensor =
        expectation.derived ? derived_tensor(plan, expectation.derived) : &output->tensor;
    if (tensor->dtype == DTYPE_FLOAT8_E8M0FNU) {
        plan_unsupported(plan, "the reference does not round to %s", dtype_name(tensor->dtype));
    }
    struct shape shape = node_from_tensor(plan, output->name, tensor)->shape;
    int64_t count = shape_count(shape);
    struct node *right = formula_as_stored(plan, expectation.node, tensor->dtype);
    int64_t position =
        plan->lists ? plan->output_positions[expectation.output] : expectation.output;
    struct judge judge = {.plan = plan,
                          .check = check,
                          .output = position,
                          .tensor = tensor,
                          .is_derived = expectation.derived != NULL,
                          .parts = right->imaginary ? 2 : 1};
    start_map(&judge, shape);
    if (shape_count(right->shape) == count) {
        shape = right->shape;
    }
    struct stage stages[2];
    if (right->imaginary) {
        stages[0] = node_compile(plan, right->real, shape);
        stages[1] = node_compile(plan, right->imaginary, shape);
    } else {
        stages[0] = node_compile(plan, right, shape);
    }
    check->total += count * judge.parts;
    if (plan->options->every_element) {
        judge_elements(&judge, stages, NULL, count);
    } else {
        int64_t elements[SAMPLE_SIZE];
        judge_elements(&judge, stages, elements, sample_elements(tensor, elements));
    }
    if (judge.has_worst) {
        check->map = judge.map;
        check->derived[0] = '\0';
    }
    if (judge.has_worst && judge.is_derived) {
        name_derived_worst(&judge, expectation.derived_name);
    }
    /* An unbounded float may come from ill conditioning, and garbage must not excuse itself. */
    if (judge.compared > 0 && !plan_dtype_is_inexact(tensor->dtype) &&
        !plan->state.follows_outputs) {
        check->left_out += judge.undetermined;
    } else {
        doubts->undetermined += judge.undetermined;
    }
    if (!doubts->too_wide && bound_width_is_too_wide(&judge.width, plan, tensor)) {
        doubts->too_wide = output->name;
    }
}
