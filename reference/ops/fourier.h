/* Discrete Fourier transforms over several dims, in no library's terms. */
#ifndef OPSUM_REFERENCE_OPS_FOURIER_H
#define OPSUM_REFERENCE_OPS_FOURIER_H

#include "reference/ops/common.h"

struct fourier {
    struct shape dims;
    bool is_inverse;
    double scale_power; /* the result is divided by this power of the number of points */
    bool halves;        /* only the first half of the last dim is kept, with its middle */
    int64_t real_size;  /* if positive, the last dim is such a half, of a real result this long */
};

struct node *fourier_transform(struct plan *plan, struct node *x, struct fourier fourier);
/* Doubles each frequency along `dim` that is not its own mirror image among `size`. */
struct node *fourier_with_mirror_images(struct plan *plan, struct node *x, int64_t dim,
                                        int64_t size);

#endif
