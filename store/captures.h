/* The inputs and outputs that a trace keeps for some ops. One thread at a time. */
#ifndef OPSUM_STORE_CAPTURES_H
#define OPSUM_STORE_CAPTURES_H

#include "core/memory.h"
#include "core/op.h"
#include "store/store.h"

/* Owns all that `call` points to. Operands are row-major, in the order of their positions, and
 * `data` is NULL for one that was not copied. */
struct capture {
    struct call call;
    const char *uid;
    bool ran_on_gpu;
    ARRAY(void *) owned;
};

/* What capture_write would keep. */
int64_t capture_bytes(const struct call *call);
/* These return store_ok. */
bool capture_write(struct store *store, int64_t op_id, const struct call *call);
bool capture_write_missing(struct store *store, int64_t op_id, const char *why);

/* NULL, silently, for an op whose data was not kept; and after an error, which store_ok shows. */
struct capture *capture_read(struct store *store, int64_t op_id);
/* NULL is allowed. */
void capture_free(struct capture *capture);

#endif
