/* What was last written to one storage, so that a reader can be linked to its producer.
 *
 * A history is a list of values, the newest first, each on a range of the storage's bytes. A write
 * removes the values that it covers, and leaves those that it only overlaps: they are no longer
 * intact, but a later read may still see parts of them. A read is linked to the newest value that
 * it overlaps.
 *
 * A value's digest is trusted for one epoch, which ends wherever untraced code has had its chance
 * to write. The next read then hashes it again, and so finds such a write.
 *
 * Hold the log's lock, and keep no pointer past it. */
#ifndef OPSUM_SHIM_PROVENANCE_HISTORY_H
#define OPSUM_SHIM_PROVENANCE_HISTORY_H

#include "shim/provenance/uninitialized.h"
#include "shim/record/hashing.h"

enum value_kind {
    VALUE_WRITTEN, /* by a recorded op */
    VALUE_OUTSIDE, /* by untraced code, and hashed when it was first read */
    VALUE_UNSEEN,  /* by an op that the options leave out */
    VALUE_READING, /* not a write: a view of earlier ones that has been hashed as it stands */
};

/* Of a value that something is known to have had the chance to change. */
enum { EPOCH_DISTRUSTED = -1 };

struct late_digest;

struct tensor_value {
    struct tensor_value *older;
    enum value_kind kind;
    struct byte_range range;
    int64_t serial;
    int64_t tensor, tensor_offset; /* the tensor that readers link to, and where it starts */
    int64_t read;                  /* for a reading, its own tensor */
    int64_t epoch;                 /* when the bytes were last hashed */
    int64_t step;                  /* when it was last written or read */
    int64_t last_reader;           /* the latest op that was linked to it */
    struct late_digest *first_late, *last_late; /* those that it still waits for */
    bool is_intact; /* it is or will be hashed, and no later write has touched the range */
    bool has_md5, unhashed, pending;
    bool is_forgotten; /* by its history */
    bool is_exported;  /* to the host since its last read, so NumPy may have changed it */
    bool has_memory_md5;
    uint8_t md5[MD5_BYTES];
    uint8_t memory_md5[MD5_BYTES]; /* see hashing_md5_of_memory */
    struct kept_tiles *tiles;      /* owned; see slices.h */
    int64_t dims[];
};

/* The tensor that a storage was made for. A write in another layout goes through a view. */
struct own_layout {
    bool is_known;
    bool is_dense;
    int64_t begin, end;
    uint64_t order; /* of its elements in memory; 0 for row-major */
};

/* See names.h. */
struct named_range {
    struct named_range *next;
    int64_t begin, end;
    int64_t text;
    uint64_t hash;
    size_t length;
};

enum origin {
    ORIGIN_UNKNOWN,
    ORIGIN_REGION,    /* made inside compiled code */
    ORIGIN_ALLOCATED, /* by an op outside any */
    ORIGIN_ADOPTED,   /* filled by untraced code outside any */
};

struct history {
    struct tensor_value *newest;
    struct named_range *names;
    enum origin origin;
    int64_t origin_epoch;
    struct own_layout own;
    int64_t literal; /* the tensor with the numbers that the storage began with, or 0 */
    struct uninitialized uninitialized;
    bool has_ends;
    uint64_t ends[2]; /* the first and last bytes as they were allocated or adopted */
    const void *base;
    int64_t step;                 /* in which it was last asked for */
    int64_t writer, writer_epoch; /* see history_note_write */
};

/* Frees all that it holds. */
void history_clear(struct history *history);
/* Takes note if the storage's memory has been moved or resized. */
void history_follow(struct history *history, const struct storage *storage);
/* Under --keep-steps, the writer keeps a tensor only while each step reads it. This forgets the
 * others, which their next reader then takes for values from outside. */
void history_forget_dropped(struct history *history);
/* Forgets all values: the storage is new. */
void history_restart(struct history *history, const struct shim_operand *operand,
                     bool is_uninitialized);
/* Untraced code has just filled the storage. */
void history_adopt(struct history *history, const struct shim_operand *operand);
/* The kernels of op `writer` may have written to any part of the storage. */
void history_note_write(struct history *history, int64_t writer);
/* The op to blame for a value of the operand that no traced op wrote, or 0. `history` may be
 * NULL. */
int64_t history_suspect(const struct history *history, const struct shim_operand *operand);
/* Whether the range holds uninitialised bytes, as far as can be told. */
bool history_has_uninitialized(struct history *history, const struct byte_range *range);
/* The value that a read of `range` sees last, or NULL. */
struct tensor_value *history_find(const struct history *history, const struct byte_range *range);
/* The newest write that `range` overlaps, or NULL. */
struct tensor_value *history_find_write(const struct history *history,
                                        const struct byte_range *range);
/* Adds a value, which starts at its range and is of this epoch. NULL if memory is short. */
struct tensor_value *history_add(struct history *history, enum value_kind kind,
                                 const struct byte_range *range, const struct outcome *outcome);
/* A forgotten value lives on until its late digests have come. */
void value_free_if_unused(struct tensor_value *value);

#endif
