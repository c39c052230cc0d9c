/* Checks of factorisations and solutions, in no library's terms. Several answers are right, so
 * these multiply the kernel's outputs together, and compare the product with the input. Matrices
 * are the last two dims. */
#ifndef OPSUM_REFERENCE_OPS_RESIDUAL_H
#define OPSUM_REFERENCE_OPS_RESIDUAL_H

#include "reference/ops/common.h"

/* How many roundings a backward-stable method may cost on matrices of this order. */
double residual_roundings(int64_t order);
/* x, with that many roundings of the largest of `sizes` in each matrix as its bound. */
struct node *residual_bounded(struct plan *plan, struct node *x, struct node *sizes, int64_t order);
/* Checks `outputs` by three formulas: `product` must be `right`, and `sizes` is the product of its
 * factors' magnitudes. */
void residual_expect(struct plan *plan, const char *outputs, const char *product, const char *right,
                     const char *sizes);
/* The output X must solve A X = B, or else X A = B. `sizes` are A's, or those of its factors. */
void residual_expect_solution(struct plan *plan, const char *output, struct node *a,
                              struct node *sizes, struct node *b, bool is_left);
/* The output's columns, or else its rows, must be orthonormal. */
void residual_expect_orthonormal(struct plan *plan, const char *output, bool of_columns);

struct node *residual_identity(struct plan *plan, int64_t rows, int64_t columns);
/* One triangle of x, with the diagonal or with ones in its place. */
struct node *residual_triangle(struct plan *plan, struct node *x, bool is_upper,
                               bool has_unit_diagonal);
/* The symmetric or Hermitian matrix that has this triangle of x. */
struct node *residual_mirrored(struct plan *plan, struct node *x, bool is_upper, bool is_hermitian);
struct node *residual_diagonal(struct plan *plan, struct node *x);
/* For each matrix, the number from 1 of the first true flag of its vector, or 0. */
struct node *residual_first_flag(struct plan *plan, struct node *flags);
_Noreturn void residual_unsupported_singular(struct plan *plan);
/* Makes the op unsupported if the diagonal holds a zero. */
void residual_require_regular(struct plan *plan, struct node *triangle);

/* Binds P, L and U, with A = P L U, from LAPACK's packed factors and its row swaps, from 1. */
void residual_bind_lu(struct plan *plan, struct node *packed, struct node *pivots);
/* Q x, or with Q's adjoint, where Q is the product of the Householder reflections that `vectors`
 * and `factors` hold as LAPACK packs them. It has its bound. */
struct node *residual_reflect(struct plan *plan, struct node *vectors, struct node *factors,
                              struct node *x, bool is_adjoint);

/* The part of x's columns that a's rows, which must be independent, map to zero. It has no bound.
 */
struct node *residual_null_part(struct plan *plan, struct node *a, struct node *x);

/* ldl.c: binds L and D, with A = L D L', and the vector `is_zero_pivot`. L has the row swaps in it.
 * False, with nothing bound, for pivots that Bunch and Kaufman's method cannot give. */
bool residual_bind_ldl(struct plan *plan, struct node *packed, struct node *pivots,
                       bool is_hermitian);

/* spectrum.c: what the reference computes itself, at once. */

/* Of Hermitian matrices, ascending. */
struct node *spectrum_eigenvalues(struct plan *plan, struct node *x);
/* Descending. */
struct node *spectrum_singular_values(struct plan *plan, struct node *x);
struct node *spectrum_exponential(struct plan *plan, struct node *x);

#endif
