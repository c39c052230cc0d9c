/* What the recorder offers to a layer (PyTorch, Paddle, oneDNN, CUDA).
 *
 * A layer only translates: it describes each op and its tensors. The recorder gives out uids,
 * applies the record options, links inputs to their producers, hashes, captures and logs. It is a
 * table of functions so that a C++ adapter, built later and loaded on its own, needs no exported
 * symbols.
 *
 * Every function is safe on any thread, keeps errno, and borrows its arguments only for the call
 * unless it says otherwise. Begin and end calls nest, per thread. One op goes like this:
 *
 *     op = begin(head);  input(op, ...)...;  run(op, attrs, impl);
 *     ...the real work...
 *     output(op, ...)...;  end(op, traits);
 *
 * A device's tensors are read late, so inputs must stay as they are until `run`, and outputs until
 * `end`.
 */
#ifndef OPSUM_SHIM_LAYER_H
#define OPSUM_SHIM_LAYER_H

#include "core/op.h"
#include "core/record.h"
#include "core/summary.h"
#include "kernels/digest/digest.h"
#include "shim/support/json.h"

/* Where the job's own code stood. NULL and 0 for what is unknown. */
struct source_location {
    const char *module, *file;
    const char *user_file; /* where `file` is an installed library's: the user's own, further out */
    int line, user_line;
    uint64_t stack;   /* stands for the positions of all the frames */
    uint64_t call;    /* stands for the outermost module that is running, and for what called it */
    bool is_tuning;   /* a compiler is at work, or timing kernels: this is not the job's work */
    bool is_pickling; /* a collective is moving a pickled object */
};

enum callee_kind {
    CALLEE_NONE,
    CALLEE_FUNCTION, /* a module with no parameters and no children, such as a loss */
    CALLEE_PART,     /* of a larger model, which is not being called as a whole */
    CALLEE_MODEL,
};

/* An outermost module. The pointer only tells modules apart. */
struct callee {
    enum callee_kind kind;
    const void *module;
};

/* What knows the job's language. The recorder calls it without its lock. */
struct interpreter {
    /* The texts last until this thread's next call. */
    void (*locate)(struct source_location *place);
    /* The outermost module that this thread is running, but only once for each of its calls. */
    struct callee (*new_call)(void);
    /* Has recorder.name_tensor called for the tensors of every known model and optimizer. */
    void (*name_tensors)(void);
};

/* What a generated kernel computes, as JSON. store/schema.sql describes both. */
struct fusion {
    const char *names, *details;
};

/* Says which op a node of a graph is, whichever thread runs it, and whenever. */
struct graph_position {
    int64_t step;       /* from recorder.graph_run_begin */
    const char *prefix; /* of its uid's name */
    int64_t number;     /* in its uid */
};

struct op_head {
    enum layer layer;
    const char *name; /* "aten::addmm", "convolution" */
    uint32_t traits;
    /* An op inside another has its parent's phase and place, and one in a grad node or an
     * optimizer has that phase. Otherwise it is this one. */
    enum phase phase;
    /* For an op of a graph, whose source is not running; else NULL. Its module is a path from the
     * module that runs the graph. What it leaves NULL is taken from where the graph is run. */
    const struct source_location *place;
    const struct fusion *fusion; /* may be NULL */
    /* May be NULL. With it, `place` is taken as it is. */
    const struct graph_position *position;
};

/* A value that is written once, as those of a graph are. The layer keeps this, zeroed, for as long
 * as the value lives, and zeroes `tensor` in the child of a fork. Readers are linked through it,
 * and do not hash the value again. */
struct graph_value {
    const char *parameter; /* the layer may set this, for a weight */
    int64_t tensor;
    uint8_t md5[MD5_BYTES];
};

/* How to hold on to a framework's storage object without keeping its memory alive. */
struct storage_class {
    /* Returns a handle. While it is held, no other storage may get the same key... */
    void *(*retain_weakly)(const void *key);
    /* ...or else this must tell that the first one is gone. */
    bool (*expired)(void *handle);
    void (*release)(void *handle);
};

/* The allocation that a tensor is a view of. Without a key, tensors are told apart by address
 * alone: every input is then hashed, and linked to a producer only if the digests agree. */
struct storage {
    const void *key;
    const struct storage_class *type;
    const void *base;
    int64_t size;
};

enum operand_flag {
    OPERAND_UNINITIALIZED = 1 << 0, /* holds bytes that nothing initialised: never hashed */
    OPERAND_FRESH = 1 << 1,         /* output: uninitialised memory, as from `empty`; not listed */
    OPERAND_ADOPTED = 1 << 2,       /* output: filled by untraced code just now; not listed */
    OPERAND_PARTIAL = 1 << 3,       /* output: only some of its elements were written */
    OPERAND_PENDING = 1 << 4,       /* output: still being written; hashed when it is first read */
    OPERAND_ARGUMENT = 1 << 5,      /* output: the op was given this tensor, to write to */
    OPERAND_UNREAD = 1 << 6,        /* input: only its form counts; not listed, but captured */
    OPERAND_BORROWED = 1 << 7,      /* input: in memory that the framework did not allocate */
    OPERAND_ATTACHED = 1 << 8,      /* no tensor of the job's: not listed, but captured whole */
    OPERAND_UNCHANGED = 1 << 9,     /* input: the op does not write to it */
    OPERAND_INDEXED = 1 << 10,      /* input: the op reads only the elements that an index names */
};

/* Where an op wrote: only in the slices of its output along `dim` that `index` names. */
struct slices {
    int dim;
    struct tensor index;  /* int32 or int64; a negative one counts from the end */
    bool are_overwritten; /* each of their elements */
};

struct shim_operand {
    const char *name;
    int index; /* in a list of tensors, or -1 */
    struct tensor tensor;
    struct storage storage;
    uint32_t flags;
    const char *layout;   /* overrides the name that the strides suggest: "sparse_coo" */
    const char *unhashed; /* why its values cannot be read; counted in a notice */
    /* A sparse, quantized or nested tensor is its `parts`, values first. `tensor` then gives only
     * the dtype, shape and device, and `storage`, if it has one, is that of the values. */
    const struct tensor *parts;
    int part_count;
    /* Names under which the parts are captured, or NULL. It ends with NULL, lasts for ever, and may
     * name further `parts`, which are not hashed. */
    const char *const *part_names;
    void *stream;                  /* for a device tensor: the stream that the op runs on */
    struct graph_value *value;     /* instead of a storage */
    const struct slices *slices;   /* of an output, or NULL */
    const struct summary *summary; /* only recorder.preserve sets this */
};

/* Reads tensors that are not in host memory. A function that returns text returns NULL, or why it
 * could not. */
struct device_class {
    /* Asks for a digest. Unless it refuses, it calls `summarised` once, from any thread. */
    const char *(*digest)(const struct shim_operand *operand, const struct digest_options *options,
                          uint64_t ticket);
    /* Starts all that this thread has asked for: an op's inputs at `run`, its outputs at `end`. */
    void (*launch)(void);
    /* Hears of every output, hashed or not. May be NULL. */
    void (*written)(const struct shim_operand *operand, bool holds_uninitialized);
    /* As digest_stream. May wait for the stream. */
    const char *(*stream)(const struct shim_operand *operand,
                          bool (*sink)(void *context, const void *bytes, int64_t size),
                          void *context);
    /* Delivers every digest that is still on its way. Called once, as the process exits. */
    void (*drain)(void);
};

struct shim_op;
struct thread;

struct recorder {
    /* False when this process is not recorded, or no longer, and while the recorder itself is at
     * work on this thread: pass the call straight on. */
    bool (*active)(void);
    /* Whether any op's data may be kept. */
    bool (*captures)(void);
    /* Whether --detail steps was given. Only host reads, optimizers and modules then matter. */
    bool (*only_steps)(void);
    /* For a layer that then reports no op: notes the modules that this thread is running. */
    void (*meet_modules)(void);
    /* Whether an op is open on this thread. */
    bool (*inside_op)(void);
    /* While this is on, the thread's CUDA calls are no ops. */
    void (*mute_cuda)(bool mute);

    /* NULL when inactive. Every function below accepts that, and does nothing. */
    struct shim_op *(*begin)(const struct op_head *head);
    /* False for an op that the options leave out. Its attrs may then be NULL, but a framework
     * still names its inputs and outputs, so that later readers know what was written. */
    bool (*recorded)(const struct shim_op *op);
    /* Whether its tensors get digests. */
    bool (*hashes)(const struct shim_op *op);
    /* Has the library primitives inside it hashed and verified too, as under --inner. */
    void (*hash_inner)(struct shim_op *op);
    void (*input)(struct shim_op *op, const struct shim_operand *operand);
    /* `attrs` is a JSON object. Either may be NULL, and a second call may fill it in. */
    void (*run)(struct shim_op *op, const char *attrs, const char *impl);
    /* After `run`: whether its data are being copied, and a further input for that copy alone. */
    bool (*is_captured)(const struct shim_op *op);
    void (*attach)(struct shim_op *op, const struct shim_operand *operand);
    void (*output)(struct shim_op *op, const struct shim_operand *operand);
    /* `traits` adds what was learnt while the op ran. */
    void (*end)(struct shim_op *op, uint32_t traits);

    /* Whether --step-at forward was given. */
    bool (*steps_at_calls)(void);
    /* A graph is about to run, as a step of its own. Returns that step. */
    int64_t (*graph_run_begin)(void);
    /* Hashes a tensor that is about to be freed. The result stands for it as an input that is given
     * a `value`, and has a copy if captures need one. It keeps the operand's texts. The caller
     * frees it. NULL if memory is short. */
    struct shim_operand *(*preserve)(const struct shim_operand *operand);

    /* The job takes a tensor's values by a call that is no op, such as `tolist`. */
    void (*host_read)(enum layer layer, const struct shim_operand *operand);

    /* Untraced code has just filled this tensor, with no op to announce it. */
    void (*adopted)(const struct shim_operand *operand);
    /* Its name in the model, for the values that it has held and will hold. A tensor keeps its
     * first name, unless the new one only adds a prefix. */
    void (*name_tensor)(const struct shim_operand *operand, const char *name);
    /* Whether interpreter.name_tensors may run now. It is rationed by the count of ops, since a
     * job may step an optimizer for each of its parameters. */
    bool (*wants_names)(void);

    /* The call that the user made. Only the outermost counts. `name` must outlive the call. */
    void (*api_begin)(const char *name);
    void (*api_end)(void);
    /* Links the grad node known as (`group`, `key`) to the op that last ended on this thread,
     * unless it is linked already. Keys in one group should be consecutive. */
    void (*node_created)(uint64_t group, uint64_t key);
    /* A key that was never linked is fine: the node then has no forward op. */
    void (*node_begin)(const char *name, uint64_t group, uint64_t key);
    void (*node_end)(void);
    /* For a layer that sees an optimizer end only when its gradients may be gone: call this first,
     * from the optimizer's own frame. */
    void (*note_gradients)(enum layer layer);
    /* The step rises when the outermost one ends. */
    void (*optimizer_begin)(void);
    void (*optimizer_end)(enum layer layer);
    /* Compiled code. It is listed as an op, whose children are the ops that this thread runs in it.
     * Unless each of its kernels is such an op, it is opaque, and blamed for values that appear. */
    void (*region_begin)(enum layer layer, const char *name, bool is_seen);
    /* The innermost region is opaque after all: a kernel has run, or will, that is no op. */
    void (*region_missed)(void);
    void (*region_end)(void);
    /* The open op, which may be NULL, has run kernels that may have written anywhere... */
    void (*wrote_anywhere)(const struct shim_op *op);
    /* ...or to the framework's storage that starts at `base`. What is next read there is hashed
     * again, and the op is blamed for any change. */
    void (*wrote_storage)(const struct shim_op *op, const void *base);

    /* For work that this thread hands to another, and waits for. Once that one has called
     * `use_scopes`, its ops count as this thread's. It returns what to use again afterwards. */
    struct thread *(*lend_scopes)(void);
    struct thread *(*use_scopes)(struct thread *scopes);

    /* Counts one occurrence. A NOTICE_UNATTACHED is also printed, once. */
    void (*notice)(enum notice_kind kind, const char *message);
    /* Sets a row of `meta`; cheap when the value has not changed. */
    void (*meta)(const char *key, const char *value);

    /* For a process to which no variable gave a rank. */
    bool (*lacks_rank)(void);
    void (*set_rank)(int rank);

    /* Each of these keeps its argument. */
    void (*set_interpreter)(const struct interpreter *interpreter);
    void (*set_workers)(struct digest_workers (*lend)(void));
    void (*set_device)(enum device_kind kind, const struct device_class *device);
    /* Answers device_class.digest, with a summary or with the reason why there is none. */
    void (*summarised)(uint64_t ticket, const struct summary *summary, const char *unhashed);

    const struct json_writer *json;
};

extern const struct recorder recorder;

#endif
