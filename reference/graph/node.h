/* Arrays that are described first and computed later, and only where an element is wanted.
 *
 * Nodes broadcast as NumPy's arrays do, may be complex, never change, and belong to the plan.
 * Negative dims count from the end. Shapes that do not fit end in `refuse`. */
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
/* From 0. An array without dims has dim 0, as in PyTorch. */
int wrap_dim(struct plan *plan, int ndim, int64_t dim);
int64_t size_along(struct plan *plan, const struct node *x, int64_t dim);

struct node *tensor_node(struct plan *plan, const char *name, const struct tensor *tensor);
struct node *values_node(struct plan *plan, struct shape shape, const struct value *values);
struct node *stage_node(struct plan *plan, struct shape shape, struct stage *stage);
/* Each element is its row-major position. */
struct node *positions(struct plan *plan, struct shape shape);
/* Each element is its index along `dim`; the other dims have size 1. */
struct node *indices_along(struct plan *plan, struct shape shape, int64_t dim);
struct node *complex_node(struct plan *plan, struct node *real, struct node *imaginary);

/* One size may be -1. */
struct node *reshape(struct plan *plan, struct node *x, struct shape shape);
struct node *flatten(struct plan *plan, struct node *x);
struct node *broadcast(struct plan *plan, struct node *x, struct shape shape);
/* Dim i of the result is dim order.sizes[i] of x. */
struct node *permute(struct plan *plan, struct node *x, struct shape order);
struct node *transpose(struct plan *plan, struct node *x, int64_t a, int64_t b);
struct node *unsqueeze(struct plan *plan, struct node *x, int64_t dim);
struct node *slice(struct plan *plan, struct node *x, int64_t dim, int64_t start, int64_t count,
                   int64_t step);
/* Part `index` of `parts` equal ones. */
struct node *chunk(struct plan *plan, struct node *x, int64_t dim, int64_t index, int64_t parts);
/* A vector, as the last of `dim + 1` dims of an array with `ndim` dims. */
struct node *lay_along(struct plan *plan, struct node *vector, int ndim, int dim);

/* expression.c: element-wise functions, fused into formula problems. */

struct node *integer_node(struct plan *plan, double number);
/* With the error of rounding it to the working type. */
struct node *number_node(struct plan *plan, double number);
/* Arguments that the function lacks are NULL. Real ones only. */
struct node *apply(struct plan *plan, enum function function, struct node *a, struct node *b,
                   struct node *c);
/* FUNCTION_MAY_ROUND or FUNCTION_ROUND_TO. */
struct node *convert(struct plan *plan, enum function function, struct node *x, enum dtype dtype);
/* Allows x one rounding to the narrowest of the call's types. */
struct node *narrowed(struct plan *plan, struct node *x);
/* The elements of x at these row-major positions. */
struct node *take(struct plan *plan, struct node *x, struct node *places);
/* Reduces x, broadcast to `shape`, over the dims whose bits are set; they keep size 1. */
struct node *reduce(struct plan *plan, struct node *x, struct shape shape, unsigned dims,
                    enum reducer reducer);
/* Lets the sum or product x, just made, store a few partial results in the narrowest type. */
struct node *spilled(struct plan *plan, struct node *x);
/* A node with FUNCTION_LOAD, or a complex pair of them. */
struct node *loadable(struct plan *plan, struct node *x);
/* The stage whose items are the elements of a real x, broadcast to `shape`. */
struct stage *formula_stage(struct plan *plan, struct node *x, struct shape shape);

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
struct node *stencil(struct plan *plan, struct stencil spec);
/* Sums along one dim, times the vector `weights` unless that is NULL. */
struct node *remap(struct plan *plan, struct node *x, int64_t dim, struct links links,
                   struct node *weights, bool spills);
struct node *matmul(struct plan *plan, struct node *a, struct node *b);
struct node *scan(struct plan *plan, struct node *x, int64_t dim, enum reducer reducer);
/* Computes the pieces at once. */
struct node *concatenate(struct plan *plan, struct node **pieces, int64_t count, int64_t dim);

#endif
