#include "reference/sample.h"

#include "core/element.h"

#include <math.h>
#include <stdlib.h>

/* The ends of memory are where vector loops leave their remainders. */
enum { AT_EACH_END = 32, ON_EACH_FACE = 8, NOT_FINITE = 16, CORNER_DIMS = 6, FACE_DIMS = 8 };

struct sampler {
    const struct tensor *tensor;
    int64_t *positions;
    int64_t count;
    uint64_t state;
};

static void add(struct sampler *sampler, int64_t position) {
    if (sampler->count < SAMPLE_SIZE) {
        sampler->positions[sampler->count++] = position;
    }
}

/* Knuth's linear congruential generator, without its weak low bits. */
static int64_t anywhere(struct sampler *sampler) {
    sampler->state = sampler->state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(sampler->state >> 20) % tensor_count(sampler->tensor);
}

static void add_edges(struct sampler *sampler) {
    const struct tensor *tensor = sampler->tensor;
    for (int64_t i = 0; i < AT_EACH_END; i++) {
        add(sampler, i);
        add(sampler, tensor_count(tensor) - 1 - i);
    }
    int dims = tensor->ndim < CORNER_DIMS ? tensor->ndim : CORNER_DIMS;
    for (unsigned corner = 0; corner < 1U << dims; corner++) {
        int64_t position = 0;
        for (int dim = 0; dim < dims; dim++) {
            if (corner >> dim & 1) {
                position += (tensor->shape[dim] - 1) * tensor_stride(tensor, dim);
            }
        }
        add(sampler, position);
    }
    for (int dim = 0; dim < tensor->ndim && dim < FACE_DIMS; dim++) {
        int64_t stride = tensor_stride(tensor, dim);
        for (int i = 0; i < 2 * ON_EACH_FACE; i++) {
            int64_t position = anywhere(sampler);
            int64_t face = i % 2 ? tensor->shape[dim] - 1 : 0;
            add(sampler, position + (face - position / stride % tensor->shape[dim]) * stride);
        }
    }
}

static void add_outliers(struct sampler *sampler) {
    const struct tensor *tensor = sampler->tensor;
    int parts = dtype_kind(tensor->dtype) == KIND_COMPLEX ? 2 : 1;
    int64_t scalars = tensor_count(tensor) * parts;
    double least = INFINITY;
    double most = -INFINITY;
    int64_t least_at = 0;
    int64_t most_at = 0;
    int nans = 0;
    int infinities = 0;
    for (int64_t i = 0; i < scalars; i++) {
        double number = element_load(tensor->dtype, tensor->data, i);
        if (number >= least && number <= most) {
            continue;
        }
        if (isnan(number) && nans < NOT_FINITE) {
            nans++;
            add(sampler, i / parts);
        } else if (isinf(number) && infinities < NOT_FINITE) {
            infinities++;
            add(sampler, i / parts);
        } else if (isfinite(number)) {
            if (number > most) {
                most_at = i / parts;
            } else {
                least_at = i / parts;
            }
            least = fmin(least, number);
            most = fmax(most, number);
        }
    }
    add(sampler, least_at);
    add(sampler, most_at);
}

static int compare_positions(const void *a, const void *b) {
    int64_t difference = *(const int64_t *)a - *(const int64_t *)b;
    return (difference > 0) - (difference < 0);
}

int64_t sample_elements(const struct tensor *tensor, int64_t *positions) {
    int64_t count = tensor_count(tensor);
    if (count <= SAMPLE_SIZE) {
        for (int64_t i = 0; i < count; i++) {
            positions[i] = i;
        }
        return count;
    }
    struct sampler sampler = {tensor, positions, 0, (uint64_t)count};
    add_outliers(&sampler);
    add_edges(&sampler);
    while (sampler.count < SAMPLE_SIZE) {
        add(&sampler, anywhere(&sampler));
    }
    qsort(positions, SAMPLE_SIZE, sizeof *positions, compare_positions);
    int64_t distinct = 1;
    for (int64_t i = 1; i < SAMPLE_SIZE; i++) {
        if (positions[i] != positions[distinct - 1]) {
            positions[distinct++] = positions[i];
        }
    }
    return distinct;
}
