/* Arrays that are described first and computed later, and only where an element is wanted.
 *
 * Nodes broadcast as NumPy's arrays do, may be complex, never change, and belong to the plan.
 * Negative dims count from the end. Shapes that do not fit end in `plan_unsupported`. */
#ifndef OPSUM_REFERENCE_GRAPH_NODE_H
#define OPSUM_REFERENCE_GRAPH_NODE_H

#include "reference/graph/plan.h"

struct shape {
    int ndim;
    int64_t sizes[MAX_DIMS];
};

#define SHAPE(...)                                                                                 \
    ((struct shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

struct node {
    struct shape shape;
    bool integer;                  /* arithmetic on it is exact */
    struct node *real, *imaginary; /* a complex node has only these and a shape */
    struct step step;
    struct node *arguments[3];
    /* What FUNCTION_LOAD and FUNCTION_TAKE read: a stage's results, or else the array. */
    struct view view;
    struct array array;
    struct stage *stage;
    struct node *stored; /* the same values, once something has needed them in memory */
};

/* view.c: nodes that read memory, and other ways to read the same memory. */

int64_t shape_count(struct shape shape);
/* The number of places in dims [from, to). */
int64_t shape_span(struct shape shape, int from, int to);
void shape_add(struct plan *plan, struct shape *shape, int64_t size);
struct shape shape_of(struct plan *plan, const struct tensor *tensor);
struct shape shape_of_both(struct plan *plan, struct shape a, struct shape b);
/* Replaces a size of -1 with the one that makes `count` elements. */
struct shape shape_fill_in(struct plan *plan, struct shape shape, int64_t count);
/* From 0. An array without dims has dim 0, as in PyTorch. */
int shape_wrap_dim(struct plan *plan, int ndim, int64_t dim);
int64_t node_size_along(struct plan *plan, const struct node *x, int64_t dim);

struct node *node_from_tensor(struct plan *plan, const char *name, const struct tensor *tensor);
struct node *node_from_values(struct plan *plan, struct shape shape,
                              const struct bounded_value *values);
struct node *node_from_integers(struct plan *plan, struct shape shape,
                                const struct bounded_value *values);
struct node *node_from_stage(struct plan *plan, struct shape shape, struct stage *stage);
/* Each element is its row-major position. */
struct node *node_positions(struct plan *plan, struct shape shape);
/* Each element is its index along `dim`; the other dims have size 1. */
struct node *node_indices_along(struct plan *plan, struct shape shape, int64_t dim);
struct node *node_complex(struct plan *plan, struct node *real, struct node *imaginary);

/* One size may be -1. */
struct node *node_reshape(struct plan *plan, struct node *x, struct shape shape);
struct node *node_flatten(struct plan *plan, struct node *x);
struct node *node_broadcast(struct plan *plan, struct node *x, struct shape shape);
/* Dim i of the result is dim order.sizes[i] of x. */
struct node *node_permute(struct plan *plan, struct node *x, struct shape order);
struct node *node_transpose(struct plan *plan, struct node *x, int64_t a, int64_t b);
struct node *node_unsqueeze(struct plan *plan, struct node *x, int64_t dim);
struct node *node_slice(struct plan *plan, struct node *x, int64_t dim, int64_t start,
                        int64_t count, int64_t step);
/* Part `index` of `parts` equal ones. */
struct node *node_chunk(struct plan *plan, struct node *x, int64_t dim, int64_t index,
                        int64_t parts);
/* A vector, as the last of `dim + 1` dims of an array with `ndim` dims. */
struct node *node_lay_along(struct plan *plan, struct node *vector, int ndim, int dim);

/* expression.c: element-wise functions, fused into formula kernels. */

struct node *node_integer(struct plan *plan, double number);
/* With the error of rounding it to the working type. */
struct node *node_number(struct plan *plan, double number);
/* What has no right value. */
struct node *node_undetermined(struct plan *plan);
/* Arguments that the function lacks are NULL. Real ones only. */
struct node *node_apply(struct plan *plan, enum function function, struct node *a, struct node *b,
                        struct node *c);
/* FUNCTION_MAY_ROUND or FUNCTION_ROUND_TO. */
struct node *node_convert(struct plan *plan, enum function function, struct node *x,
                          enum dtype dtype);
/* Allows x one rounding to the narrowest of the call's types. */
struct node *node_narrowed(struct plan *plan, struct node *x);
/* The elements of x at these row-major positions. */
struct node *node_take(struct plan *plan, struct node *x, struct node *places);
/* Reduces x, broadcast to `shape`, over the dims whose bits are set; they keep size 1. */
struct node *node_reduce(struct plan *plan, struct node *x, struct shape shape, unsigned dims,
                         enum reducer reducer);
/* Lets the sum or product x, just made, store a few partial results in the narrowest type. */
struct node *node_spilled(struct plan *plan, struct node *x);
/* A node with FUNCTION_LOAD, or a complex pair of them. */
struct node *node_loadable(struct plan *plan, struct node *x);
/* The elements of a real x, loaded from a row-major copy. */
struct node *node_stored(struct plan *plan, struct node *x);

/* stencil.c: sums and extremes over windows, products of matrices, and running sums. */

/* Output index `to` reads the first operand at `from`, and the second at `via`. */
struct link {
    int64_t to, from, via;
};

struct links {
    struct link *items;
    int64_t count, capacity;
    int64_t outputs;
};

struct stencil {
    /* Their dims: leading ones, which broadcast; the tap dims; one more, which is summed over. */
    struct node *a, *b; /* b may be NULL */
    int tap_dims;
    struct links links[MAX_TAP_DIMS];
    enum reducer reducer; /* REDUCE_ARGMAX and REDUCE_ARGMIN give offsets into a */
    bool spills;          /* kernels add into their output, in its own type */
};

struct links links_start(struct plan *plan, int64_t outputs, int64_t capacity);
void links_add(struct plan *plan, struct links *links, int64_t to, int64_t from, int64_t via);
/* The transposed map, which has `outputs` outputs. */
struct links links_reversed(struct plan *plan, struct links links, int64_t outputs);
/* The result has the leading dims and the tap dims. */
struct node *node_stencil(struct plan *plan, struct stencil stencil);
/* Sums along one dim, times the vector `weights` unless that is NULL. */
struct node *node_remap(struct plan *plan, struct node *x, int64_t dim, struct links links,
                        struct node *weights, bool spills);
struct node *node_matmul(struct plan *plan, struct node *a, struct node *b);
struct node *node_scan(struct plan *plan, struct node *x, int64_t dim, enum reducer reducer);
/* Computes the pieces at once. */
struct node *node_concatenate(struct plan *plan, struct node **pieces, int64_t count, int64_t dim);

#endif
