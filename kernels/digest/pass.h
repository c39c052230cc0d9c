/* One pass over a tensor's tiles. A tile is TILE_BYTES of the bytes that are hashed, after any
 * rounding. */
#ifndef OPSUM_KERNELS_DIGEST_PASS_H
#define OPSUM_KERNELS_DIGEST_PASS_H

#include "kernels/digest/scratch.h"

/* EVP's MD5 would bring in all of libcrypto, and fails under FIPS. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

struct pass {
    const struct digest_kernels *kernels;
    const struct tensor *tensor;
    const struct digest_options *options;
    enum dtype scalar;
    bool rounds;
    bool measures; /* else the tiles' totals are empty */
    bool is_flat;  /* the digest is plain MD5, and no tree */
    int64_t element_count, scalar_count, hashed_bytes, tile_count;
    int64_t scalars_per_element, hashed_element_size, tile_elements;
    MD5_CTX *flat; /* takes the bytes of a flat digest */
};

/* It borrows its arguments. */
struct pass pass_plan(const struct digest_kernels *kernels, const struct tensor *tensor,
                      const struct digest_options *options);
/* Fills `results` with those of the tiles [first, end). Only a group_adder calls it.
 * `limit` is the tile at which the caller will stop reading on. `workers` may be
 * NULL. */
void pass_run(const struct pass *pass, struct scratch *scratch,
              const struct digest_workers *workers, int64_t first, int64_t end, int64_t limit,
              struct tile_result *results);
/* Adds up a group's tiles in the order that totals.h gives. */
void pass_add_up(const struct tile_result *results, int64_t count, struct totals *totals);

/* Adds each tile's digests to the scratch's tree, unless the digest is flat, and each group's
 * totals to `totals`. */
typedef void group_adder(void *context, const struct pass *pass, struct scratch *scratch,
                         const struct digest_workers *workers, struct totals *totals);
/* Does all that comes before and after `add_groups`. `statistics` may be NULL. False if memory is
 * short. */
bool pass_digest(struct pass *pass, group_adder *add_groups, void *context,
                 const struct digest_workers *workers, uint8_t md5[MD5_BYTES],
                 struct summary *statistics);

#endif
