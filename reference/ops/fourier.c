#include "reference/ops/fourier.h"

/* Up to the first, the definition is applied as a matrix; a prime length has no other way. */
enum { SHORT_LENGTH = 64, LONGEST_PRIME = 4096 };

/* exp(sign 2 pi i j k / length), for the row j and the column k. */
static struct node *roots_of_unity(struct plan *plan, int64_t rows, int64_t columns, int64_t length,
                                   int sign) {
    struct bounded_value *real = plan_allocate(plan, rows * columns, sizeof *real);
    struct bounded_value *imaginary = plan_allocate(plan, rows * columns, sizeof *imaginary);
    for (int64_t i = 0; i < rows * columns; i++) {
        double turns = (double)(i / columns * (i % columns) % length) / (double)length;
        double angle = sign * 2 * SPECIAL_PI * (turns - rint(turns));
        real[i].number = cos(angle);
        imaginary[i].number = sin(angle);
    }
    return node_complex(plan, node_from_values(plan, SHAPE(rows, columns), real),
                        node_from_values(plan, SHAPE(rows, columns), imaginary));
}

/* Along the last dim. For a length a * b, the definition's sum splits into sums of a and of b
 * terms. */
static struct node *transform_rows(struct plan *plan, struct node *x, int sign) {
    struct shape shape = x->shape;
    int64_t length = node_size_along(plan, x, -1);
    int64_t factor = (int64_t)sqrt((double)length);
    while (factor > 1 && length % factor != 0) {
        factor--;
    }
    if (length <= SHORT_LENGTH || factor == 1) {
        if (length > LONGEST_PRIME) {
            plan_unsupported(plan, "its length has too large a prime factor for the reference");
        }
        return node_reshape(
            plan, node_matmul(plan, x, roots_of_unity(plan, length, length, length, sign)), shape);
    }
    x = node_transpose(plan, node_reshape(plan, x, SHAPE(-1, factor, length / factor)), 1, 2);
    x = EVALUATE(plan, "transposed(a * b)", transform_rows(plan, x, sign),
                 roots_of_unity(plan, length / factor, factor, length, sign));
    return node_reshape(plan, node_transpose(plan, transform_rows(plan, x, sign), 1, 2), shape);
}

struct node *fourier_with_mirror_images(struct plan *plan, struct node *x, int64_t dim,
                                        int64_t size) {
    return EVALUATE(plan, "where((b == 0) + (2 * b == c), a, a + a)", x,
                    node_indices_along(plan, x->shape, dim), node_integer(plan, (double)size));
}

/* Each frequency also stands for its mirror image, which doubles the real part of its term. */
static struct node *from_half(struct plan *plan, struct node *x, int64_t dim, int64_t size) {
    int64_t given = node_size_along(plan, x, dim);
    int64_t used = given < size / 2 + 1 ? given : size / 2 + 1;
    x = node_remap(plan, x, dim, ops_shifted_links(plan, used, size, 0, BORDER_NONE), NULL, false);
    return fourier_with_mirror_images(plan, x, dim, size);
}

/* A fast transform has log2(n) rounds, and in each a term meets a rounded root, a complex product
 * and a sum: 8 roundings. The sums of one round add up to no more than the inputs' magnitudes. Two
 * more rounds are for the scale, and for unpacking a real transform. */
struct node *fourier_transform(struct plan *plan, struct node *x, struct fourier fourier) {
    if (fourier.dims.ndim == 0 || x->shape.ndim == 0 || fourier.real_size > INT32_MAX) {
        plan_unsupported_shapes(plan);
    }
    ops_require_finite(plan, x);
    int64_t last = fourier.dims.sizes[fourier.dims.ndim - 1];
    if (fourier.real_size > 0) {
        x = from_half(plan, x, last, fourier.real_size);
    }
    struct node *magnitudes = EVALUATE(plan, "abs(a)", x);
    double points = 1;
    unsigned dims = 0;
    for (int i = 0; i < fourier.dims.ndim; i++) {
        int dim = shape_wrap_dim(plan, x->shape.ndim, fourier.dims.sizes[i]);
        points *= (double)x->shape.sizes[dim];
        dims |= 1U << dim;
        x = transform_rows(plan, node_transpose(plan, x, dim, -1), fourier.is_inverse ? 1 : -1);
        x = node_transpose(plan, x, dim, -1);
    }
    if (fourier.halves) {
        x = node_slice(plan, x, last, 0, node_size_along(plan, x, last) / 2 + 1, 1);
    }
    if (fourier.real_size > 0) {
        x = EVALUATE(plan, "real(a)", x);
    }
    ops_round_each_step(plan);
    formula_bind(plan, "size", node_reduce(plan, magnitudes, magnitudes->shape, dims, REDUCE_SUM));
    /* What is left of a zero is the reference's own rounding, and no value that the bound hides. */
    x = EVALUATE(plan, "where(exact(abs(a)) < exact(size * 1e-15), 0, a)", x);
    return EVALUATE(plan, "within(exact(a * c), size * b * c)", x,
                    node_number(plan, 8 * (log2(points) + 2)),
                    node_number(plan, pow(points, -fourier.scale_power)));
}
