/* What a framework's own schema does not say about an op. The table is constant. */
#ifndef OPSUM_SHIM_TORCH_OP_RULES_H
#define OPSUM_SHIM_TORCH_OP_RULES_H

#include <stdbool.h>
#include <stdint.h>

enum rule_flag {
    RULE_PARTIAL = 1 << 0,   /* writes only some elements of what it changes */
    RULE_ADOPTS = 1 << 1,    /* announces a tensor that untraced code has just filled */
    RULE_BETA = 1 << 2,      /* does not read `self` when beta is 0 */
    RULE_SILENT = 1 << 3,    /* no op at all: bookkeeping */
    RULE_PARALLEL = 1 << 4,  /* a large output proves that the framework's thread pool is running */
    RULE_COMPOSITE = 1 << 5, /* hides its writes from its schema, but makes them by other ops */
    RULE_INDEXES =
        1 << 6, /* reads or writes only the elements of its first argument that an index names */
    RULE_PLAIN = 1 << 7,    /* on dense tensors, it calls no op that is random or names a backend */
    RULE_EXPORTS = 1 << 15, /* `tolist` and `numpy` call it on the tensor that they hand out */
};

/* Each list is of names, with spaces between; a '*' matches as in a shell. */
struct op_rule {
    const char *ops;
    uint32_t traits; /* enum op_trait */
    uint32_t flags;
    const char *unread;        /* arguments that are wholly overwritten, or give only a shape */
    const char *writes;        /* arguments that it may change */
    const char *uninitialized; /* results that it leaves partly uninitialised */
};

/* The first rule for a name such as "aten::add_", or one that says nothing. */
const struct op_rule *op_rule_for(const char *name);

/* Whether `name` is in the list, which may be NULL. */
bool op_rule_lists(const char *list, const char *name);

#endif
