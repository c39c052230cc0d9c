/* Paddle's ranges, triangles and Fourier transforms. */
#include "reference/graph/stage.h"
#include "reference/ops/formulas.h"
#include "reference/ops/fourier.h"
#include "reference/ops/paddle/paddle.h"

static double scalar_input(struct plan *plan, const char *name) {
    return node_values(plan, node_reshape(plan, formula_need(plan, name), SHAPE(1)))->number;
}

static void bind_places(struct plan *plan, double count) {
    if (!(count >= 0 && count <= INT32_MAX)) {
        plan_unsupported(plan, "its sizes are out of range");
    }
    ops_round_each_step(plan);
    formula_bind(plan, "place", node_positions(plan, SHAPE((int64_t)count)));
}

/* The count is a rounded quotient, so one that is nearly whole may go either way. */
static void bind_range(struct plan *plan) {
    double steps =
        (scalar_input(plan, "end") - scalar_input(plan, "start")) / scalar_input(plan, "step");
    double got = (double)tensor_count(plan_need_output(plan, "out"));
    double slack = 8 * plan_dtype_precision(plan->state.narrowest).unit * steps;
    bool is_near = got == ceil(steps - slack) || got == ceil(steps + slack);
    bind_places(plan,
                is_near && !formula_need(plan, "step")->integer ? got : larger(ceil(steps), 0));
}

static void bind_even_steps(struct plan *plan) {
    if (!plan_dtype_is_inexact(plan_need_output(plan, "out")->dtype)) {
        plan_unsupported_rounding(plan);
    }
    bind_places(plan, scalar_input(plan, "number"));
    formula_evaluate(plan, "end = stop; steps = number");
}

/* Binds how far each element is `above` the diagonal. */
static void bind_heights(struct plan *plan) {
    struct shape shape;
    if (ops_name_has(plan, "eye")) {
        shape = SHAPE(attr_need_integer(plan, "num_rows"), attr_need_integer(plan, "num_columns"));
    } else {
        shape = formula_evaluate(plan, "self = out_grad ? x; self")->shape;
    }
    formula_bind(plan, "above",
                 EVALUATE(plan, "a - b", node_indices_along(plan, shape, -1),
                          node_indices_along(plan, shape, -2)));
}

static void bind_classes(struct plan *plan) {
    formula_bind(plan, "class",
                 node_positions(plan, SHAPE(forms_attr_size(plan, "num_classes", 0, 0))));
}

/* A program has the numbers as an attr, and the capture of an eager op beside its inputs. */
struct node *paddle_listed_numbers(struct plan *plan) {
    struct shape shape = ops_attr_shape(plan, "shape");
    const struct tensor *attached = plan_find_input(plan, UNREAD_PREFIX "values");
    if (attached) {
        return node_reshape(plan, node_from_tensor(plan, "values", attached), shape);
    }
    const json_t *list = plan_find_attr(plan, "values");
    int64_t count = (int64_t)json_array_size(list);
    struct bounded_value *numbers = plan_allocate(plan, count, sizeof *numbers);
    bool are_real = count > 0;
    for (int64_t i = 0; i < count && are_real; i++) {
        are_real = attr_parse_number(json_array_get(list, i), &numbers[i].number);
    }
    if (!are_real) {
        plan_unsupported(plan, "the numbers that it writes were not recorded");
    }
    return node_reshape(plan, node_from_values(plan, SHAPE(count), numbers), shape);
}

static void plan_numbers(struct plan *plan) { paddle_finish(plan, paddle_listed_numbers(plan)); }

static void plan_count(struct plan *plan) {
    formula_expect(plan, "size",
                   node_integer(plan, (double)shape_count(forms_input_shape(plan, "x"))));
}

static struct fourier read_fourier(struct plan *plan) {
    const char *scaled = attr_text(plan, "normalization", "");
    struct fourier fourier = {.dims = ops_attr_shape(plan, "axes"),
                              .is_inverse = !attr_need_integer(plan, "forward"),
                              .halves = attr_integer(plan, "onesided", 0)};
    if (strcmp(scaled, "ortho") == 0) {
        fourier.scale_power = 0.5;
    } else {
        fourier.scale_power = strcmp(scaled, fourier.is_inverse ? "backward" : "forward") == 0;
    }
    if (fourier.dims.ndim == 0) {
        plan_unsupported_shapes(plan);
    }
    return fourier;
}

static void plan_fft(struct plan *plan) {
    struct node *x = formula_need(plan, "x");
    struct fourier fourier = read_fourier(plan);
    if (ops_name_has(plan, "c2r")) {
        int64_t given = node_size_along(plan, x, fourier.dims.sizes[fourier.dims.ndim - 1]);
        int64_t size = attr_need_integer(plan, "last_dim_size");
        fourier.real_size = size > 0 ? size : 2 * (given - 1);
        if (fourier.real_size < 1) {
            plan_unsupported_shapes(plan);
        }
    }
    formula_expect(plan, "out", fourier_transform(plan, x, fourier));
}

/* The adjoint turns the other way, with the same scale. What the transform dropped is zero here,
 * and a frequency that also stood for its mirror image counts twice. */
static void plan_fft_gradient(struct plan *plan) {
    struct node *grad = formula_need(plan, "out_grad");
    struct fourier fourier = read_fourier(plan);
    int64_t last = fourier.dims.sizes[fourier.dims.ndim - 1];
    int64_t size = node_size_along(plan, grad, last);
    if (fourier.halves) {
        struct shape whole = forms_input_shape(plan, "x");
        struct links links =
            ops_shifted_links(plan, size, *forms_size_along(plan, &whole, last), 0, BORDER_NONE);
        grad = node_remap(plan, grad, last, links, NULL, false);
    }
    fourier.is_inverse = !fourier.is_inverse;
    fourier.halves = ops_name_has(plan, "c2r");
    grad = fourier_transform(plan, grad, fourier);
    if (fourier.halves) {
        grad = fourier_with_mirror_images(plan, grad, last, size);
    }
    formula_expect(plan, "x_grad", grad);
}

static const struct op_row rows[] = {
    {"arange", bind_range, "start + place * step"},
    {"linspace", bind_even_steps, EVEN_STEPS},
    {"eye", bind_heights, .like = "eye"},
    {"tril", bind_heights, .forms = "x", .like = "tril"},
    {"triu", bind_heights, .forms = "x", .like = "triu"},
    {"tril_grad", bind_heights, .forms = "x_grad: out_grad", .like = "tril"},
    {"triu_grad", bind_heights, .forms = "x_grad: out_grad", .like = "triu"},
    {"one_hot", bind_classes, "column(x) == class", .forms = "formula float32"},
    {"fill", NULL, "value", .forms = "x"},
    {"assign_value", plan_numbers},
    {"numel", plan_count, .forms = "size: scalar int64"},
    {"fft_c2c", plan_fft, .forms = "x"},
    {"fft_r2c", plan_fft, .forms = "formula complex"},
    {"fft_c2r", plan_fft, .forms = "formula magnitude"},
    {"fft_c2c_grad", plan_fft_gradient, .forms = "x_grad: out_grad"},
    {"fft_r2c_grad", plan_fft_gradient, .forms = "x_grad: x"},
    {"fft_c2r_grad", plan_fft_gradient, .ignored = "last_dim_size",
     .forms = "x_grad: formula complex"},
};

const struct op_group paddle_creation_ops = {"Ranges, triangles and transforms", ROWS(rows),
                                             .finish = paddle_finish, .forms = "formula asked"};
