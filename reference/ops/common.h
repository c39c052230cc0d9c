/* What the rows of several groups and libraries share. All results belong to the plan. */
#ifndef OPSUM_REFERENCE_OPS_COMMON_H
#define OPSUM_REFERENCE_OPS_COMMON_H

#include "reference/ops/table.h"

/* oneDNN's polynomials, which PyTorch also uses, in roundings. Its own tests allow 4e-6. */
enum { SLACK_APPROXIMATE = 64 };
enum { TF32_DIGITS = 11 };
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* As bits of dims. */
#define ALL_BUT_CHANNELS (~(1U << 1))

/* Operands are first converted to their promoted type. */
void ops_promote_operands(struct plan *plan);
/* In a narrow type, every step may round to that type. */
void ops_round_each_step(struct plan *plan);
/* Library functions may be as coarse as SLACK_APPROXIMATE. */
void ops_allow_approximations(struct plan *plan);
/* The factors of each product may first be rounded to this many significant bits. */
void ops_narrow_factors(struct plan *plan, int digits);
/* Eigen's exp stops at a subnormal number, not at zero: `within(..., underflow)` allows that. */
void ops_bind_underflow(struct plan *plan);

/* Kernels may start a sum of this many terms from `addend`, which then is in every rounding. */
struct node *ops_accumulated_onto(struct plan *plan, struct node *addend, int64_t terms);

/* An integer output is unsupported if one of these attrs is a fraction: kernels differ on what
 * they truncate first. */
void ops_require_whole_attrs(struct plan *plan, const char *output, const char *const *names);

/* Quantization: the nearest integer to `steps`, plus `zero`, or else the nearest end of the type.
 */
struct node *ops_saturated(struct plan *plan, struct node *steps, struct node *zero,
                           enum dtype dtype);

/* These compute at once. The largest of no elements is minus infinity, and NaN wins. */
double ops_largest(struct plan *plan, struct node *x);
bool ops_is_finite(struct plan *plan, struct node *x);
/* For ops whose kernels differ on which results a NaN or an infinity reaches. */
void ops_require_finite(struct plan *plan, struct node *x);

/* The p-norm over the frame, and its derivative by each element of a real x. */
struct node *ops_norm(struct plan *plan, struct node *x, double order);
struct node *ops_norm_slopes(struct plan *plan, struct node *x, struct node *norm, double order);
/* log(cumsum(exp(x))) */
struct node *ops_running_logsumexp(struct plan *plan, struct node *x, int64_t dim);

struct shape ops_output_shape(struct plan *plan, const char *name);
/* An output as the kernel left it, for ops that have several right answers. */
struct node *ops_output_node(struct plan *plan, const char *name);
struct shape ops_attr_shape(struct plan *plan, const char *name);
/* An input, or an attr that lists integers, as a vector. */
struct node *ops_integer_list(struct plan *plan, const char *name);
/* The bits of dims [from, to). */
unsigned ops_dim_range(int from, int to);
/* The bits of the dims that an attr lists, or of all dims if it lists none. */
unsigned ops_attr_dims(struct plan *plan, const char *name, int ndim);
/* The bits of the dims of `whole` along which an array of the shape `own` is broadcast. */
unsigned ops_broadcast_dims(struct shape whole, struct shape own);
/* An end of a slice, as Python takes it. */
int64_t ops_clamped_index(int64_t index, int64_t size);
/* The 2 of "max_pool2d". */
int ops_dims_in_name(struct plan *plan);
/* "add_" is "add", but "__and__" stays. */
const char *ops_strip_in_place(struct plan *plan, const char *name);
bool ops_name_has(const struct plan *plan, const char *part);
/* Rebinds an input as converted to an output's type, which a reduction with dtype= does first. */
void ops_bind_converted(struct plan *plan, const char *input, const char *output);
/* Rebinds each of these vectors, if the call has it, as lying along `dim` of `ndim` dims. */
void ops_bind_along(struct plan *plan, int ndim, int dim, const char *const *names);
/* Likewise, in this shape. */
void ops_bind_reshaped(struct plan *plan, struct shape shape, const char *const *names);
/* The inputs "name[0]", "name[1]" and so on, up to the first that is absent. */
struct node **ops_input_list(struct plan *plan, const char *name, int64_t *count);
/* Those inputs joined along `dim`, which is a new one if it `stacks`. Empty ones may have any
 * shape. */
struct node *ops_join_inputs(struct plan *plan, const char *name, int64_t dim, bool stacks);

/* Row-major positions in an array of `shape`: `index` along `dim`, and each element's own index
 * along the others. */
struct node *ops_places_along(struct plan *plan, struct shape shape, int dim, struct node *index);

/* Links from each element of `places` to the position that it holds, leaving out SKIPPED. */
enum { SKIPPED = -2 };
struct links ops_links_to(struct plan *plan, struct node *places, int64_t outputs);
enum border { BORDER_NONE, BORDER_WRAP, BORDER_REFLECT, BORDER_REPLICATE };
/* Output i reads input i - shift, or where the border sends that. */
struct links ops_shifted_links(struct plan *plan, int64_t inputs, int64_t outputs, int64_t shift,
                               enum border border);
/* For each output of `links`, the reduction of those elements of `source` that lead to it. */
struct node *ops_collect(struct plan *plan, struct node *source, struct links links,
                         enum reducer reducer);
/* The number of links of each output. */
struct node *ops_link_counts(struct plan *plan, struct links links);

#endif
