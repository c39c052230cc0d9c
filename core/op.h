/* The one description of an op, and its traits. A `struct call` borrows all that it points to. */
#ifndef OPSUM_CORE_OP_H
#define OPSUM_CORE_OP_H

#include "core/layer.h"
#include "core/tensor.h"

enum phase { PHASE_FORWARD, PHASE_BACKWARD, PHASE_OPTIMIZER, PHASE_OTHER, PHASE_COUNT };

/* Traces store these bits: never renumber them. */
enum op_trait {
    OP_VIEW = 1 << 0,       /* only returns views of its arguments: no digest */
    OP_ALLOCATES = 1 << 1,  /* only returns uninitialised memory: no digest */
    OP_RANDOM = 1 << 2,     /* draws random numbers */
    OP_COPIES = 1 << 3,     /* moves values without computing: copies, casts, reorders */
    OP_COLLECTIVE = 1 << 4, /* its outputs depend on other ranks' inputs */
    OP_OPAQUE = 1 << 5,     /* compiled code, some of whose kernels cannot be seen */
    OP_IN_PLACE = 1 << 6,   /* changes an argument */
    OP_FAILED = 1 << 7,     /* threw, or returned an error: no outputs */
    OP_UNHASHED = 1 << 8,   /* inside a framework op, and recorded without its tensors' digests */
    OP_ANY_THREAD = 1 << 9, /* timing decides its thread, and so its uid: match it by content */
    /* The `ops` view shows none of the bits below, and format 1 has none. */
    OP_HOST_READ = 1 << 10,   /* hands its input's values to the host, and hashes exactly those */
    OP_UNLISTED = 1 << 11,    /* no op of the framework's, so in no public view: `tolist` */
    OP_LITERAL = 1 << 12,     /* adopts numbers from the job's source; its one input has them */
    OP_BEGINS_CALL = 1 << 13, /* the first op with outputs in a call of an outermost module */
    OP_IN_REGION = 1 << 14,   /* an opaque region called it */
    OP_PICKLED = 1 << 15,     /* moves a pickled object, whose bytes may differ in equal runs */
    OP_SCATTERS = 1 << 16, /* overwrites some elements of its first input, and keeps the others */
    OP_REGION = 1 << 17,   /* a scope of compiled code, whose tensors are those of its children */
    OP_CHILD_OF_REGION = 1 << 18, /* it has a parent, and yet is no inner op */
    OP_GENERATED = 1 << 19,       /* a compiler's kernel, which computes several ops */
    OP_RETURNED_VIEW = 1 << 20,   /* its output has a digest, but readers are tied to its input */
    OP_SNAPSHOT = 1 << 21,        /* under --detail steps: its outputs are the model's tensors */
    OP_HASHED_BY_TILE =
        1 << 22, /* under --inputs touched: its output was hashed only where written */
};

enum { OP_PUBLIC_TRAITS = OP_HOST_READ - 1 };

struct operand {
    const char *name; /* the library's own, with the index in a list: "mat1", "tensors[3]" */
    struct tensor tensor;
};

/* Starts the name of a parameter that no model holds, which only a snapshot knows. Such an output
 * has this as its own name too. */
#define LOOSE_NAME "optimizer"

/* Starts the name of a captured operand that the trace does not list: an input of which an op reads
 * only the form, as `zeros_like` does, or what a layer attaches, such as a workspace. */
#define UNREAD_PREFIX "unread "

/* An op with its data: inputs as they were before it ran, outputs as it left them. */
struct call {
    enum layer layer;
    const char *name;
    const char *attrs; /* a JSON object */
    const char *impl;  /* may be NULL */
    const struct operand *inputs, *outputs;
    int64_t input_count, output_count;
};

const char *phase_name(enum phase phase);
bool op_input_is_unread(const struct operand *input);
/* A capture holds only the form of a sparse or quantized tensor under its own name. Its data are
 * further operands, named like "self.values()". */
bool op_operand_is_part(const struct operand *operand);

#endif
