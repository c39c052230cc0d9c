/* Follows values that are not finite through a process, op by op. An infinity that the job asked
 * for, as in a mask, is not followed: only the op that turns it into a NaN or a loss counts. */
#include "viewer/show/show.h"

#include "core/embed.h"
#include "store/reader.h"
#include "viewer/trace/advice.h"
#include "viewer/trace/describe.h"
#include "viewer/trace/gaps.h"
#include "viewer/util/progress.h"

#include <stdlib.h>

EMBED(nan_sql, "store/queries/nan.sql");

enum { CACHE_BITS = 14, SCALAR_BYTES = 8, NONE = -1, MAX_PATH = 10000 };

/* An op whose result is not finite. `from` and `root` are indices of carriers. */
struct carrier {
    int64_t op_id, step, start_ns;
    int64_t from, root;
    int64_t outside_id; /* the tensor that brought it, if no traced op made that */
    bool from_mask, collective;
};

struct hunt {
    const struct process *process;
    ARRAY(struct carrier) carriers; /* by op */
    ARRAY(int64_t) differentiated;
    int64_t end; /* the carrier at which the path ends */
    const char *reaches;
    int64_t masks;
    int64_t unhashed; /* outputs that could not be searched */
};

/* What an op's inputs hold. */
struct supply {
    int64_t from, root, outside_id;
    bool from_nan, masked, masked_in_bulk;
};

static int by_id(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Each item begins with its id. */
static const void *find_by_id(int64_t id, const void *items, int64_t count, size_t size) {
    return count > 0 ? bsearch(&id, items, count, size, by_id) : NULL;
}

static bool is_finite(const struct traced_tensor *value) {
    return !value || (value->summary.nan_count == 0 && value->summary.inf_count == 0);
}

/* Infinities, and at most one other value. */
static bool looks_like_mask(const struct traced_tensor *value) {
    return value->summary.nan_count == 0 && !(value->summary.min < value->summary.max);
}

static void weigh(const struct hunt *hunt, const struct traced_tensor *value,
                  struct supply *supply) {
    if (is_finite(value)) {
        return;
    }
    bool has_nan = value->summary.nan_count > 0;
    bool outside = value->kind != TENSOR_OUTPUT;
    const struct carrier *carrier = outside ? NULL
                                            : find_by_id(value->op_id, hunt->carriers.items,
                                                         hunt->carriers.count, sizeof *carrier);
    int64_t from = carrier ? carrier - hunt->carriers.items : NONE;
    if (outside ? looks_like_mask(value) : from == NONE) {
        supply->masked = true;
        supply->masked_in_bulk |= value->form.bytes > SCALAR_BYTES;
    } else if ((supply->from == NONE && !supply->outside_id) || has_nan > supply->from_nan) {
        supply->from = from;
        supply->root = carrier ? carrier->root : NONE;
        supply->outside_id = outside ? value->id : 0;
        supply->from_nan = has_nan;
    }
}

static struct supply weigh_inputs(const struct hunt *hunt, const struct traced_op *op) {
    struct supply supply = {.from = NONE};
    for (int64_t i = 0; i < op->input_count; i++) {
        const struct traced_input *input = &op->inputs[i];
        const struct traced_tensor *exact = input_exact_value(input);
        for (int64_t j = 0; (!exact || !is_finite(exact)) && j <= input->source_count; j++) {
            weigh(hunt, j == 0 ? input->tensor : input->sources[j - 1], &supply);
        }
    }
    return supply;
}

static bool asks_for_infinity(struct store *store, int64_t op_id) {
    return store_has_row(store, store_query(store, nan_sql, "asks_for_infinity", "i", op_id));
}

static void follow(struct hunt *hunt, const struct traced_op *op) {
    bool spoilt = false;
    bool has_nan = false;
    for (int64_t i = 0; i < op->output_count; i++) {
        spoilt |= !is_finite(op->outputs[i]);
        has_nan |= op->outputs[i]->summary.nan_count > 0;
        hunt->unhashed += !op->outputs[i]->hashed && !traced_op_is_inner(op);
    }
    if (!spoilt || traced_op_is_inner(op)) {
        return;
    }
    struct supply supply = weigh_inputs(hunt, op);
    bool is_loss =
        op->outputs[0]->form.bytes <= SCALAR_BYTES &&
        find_by_id(op->id, hunt->differentiated.items, hunt->differentiated.count, sizeof(int64_t));
    if (supply.from == NONE && !supply.outside_id && !has_nan &&
        !(is_loss && supply.masked_in_bulk) &&
        (supply.masked || asks_for_infinity(hunt->process->store, op->id))) {
        hunt->masks++;
        return;
    }
    int64_t index = hunt->carriers.count;
    int64_t root = supply.from == NONE ? index : supply.root;
    *APPEND(hunt->carriers) = (struct carrier){.op_id = op->id,
                                               .step = op->step,
                                               .start_ns = op->start_ns,
                                               .from = supply.from,
                                               .root = root,
                                               .outside_id = supply.outside_id,
                                               .from_mask = supply.masked,
                                               .collective = op->traits & OP_COLLECTIVE};
    if (op->site.phase == PHASE_OPTIMIZER || (is_loss && op->site.phase != PHASE_BACKWARD)) {
        hunt->reaches = is_loss ? "loss" : "weights";
        hunt->end = index;
    } else if (!hunt->reaches && root == 0 && op->step == hunt->carriers.items[0].step) {
        hunt->end = index;
    }
}

static void run_hunt(struct hunt *hunt) {
    const struct process *process = hunt->process;
    sqlite3_stmt *row = store_query(process->store, nan_sql, "differentiated", "ii",
                                    process->first_id, process->end_id);
    while (store_next(process->store, row)) {
        *APPEND(hunt->differentiated) = sqlite3_column_int64(row, 0);
    }
    struct reader *reader =
        reader_open(process->store, process->first_id, process->end_id, CACHE_BITS);
    for (struct traced_op *op = NULL; (op = reader_next(reader)); traced_op_free(op)) {
        bool updates = op->site.phase == PHASE_BACKWARD || op->site.phase == PHASE_OPTIMIZER;
        if (hunt->reaches && (updates || op->step > hunt->carriers.items[hunt->end].step)) {
            traced_op_free(op);
            break;
        }
        follow(hunt, op);
        progress_show("searching", op->id - process->first_id, process->end_id - process->first_id);
    }
    progress_end();
    reader_close(reader);
    free(hunt->differentiated.items);
}

static const struct carrier *source_of(const struct hunt *hunt) {
    return hunt->carriers.count > 0 ? &hunt->carriers.items[hunt->carriers.items[hunt->end].root]
                                    : NULL;
}

/* Harm counts most. A collective only brings what another rank made. */
static bool is_better(const struct hunt *hunt, const struct hunt *best) {
    const struct carrier *a = source_of(hunt);
    const struct carrier *b = source_of(best);
    if (!a || !b) {
        return a != NULL;
    }
    if (!hunt->reaches != !best->reaches) {
        return hunt->reaches != NULL;
    }
    if (a->step != b->step) {
        return a->step < b->step;
    }
    return a->collective != b->collective ? b->collective : a->start_ns < b->start_ns;
}

static void explain_hunt(json_t *document, const struct process_list *process_list,
                         const struct hunt *hunt) {
    const struct carrier *source = source_of(hunt);
    struct store *store = hunt->process->store;
    json_t *path = member(document, "path");
    for (int64_t i = hunt->end; i != NONE && json_array_size(path) < MAX_PATH;
         i = hunt->carriers.items[i].from) {
        json_array_insert_new(path, 0, describe_op(store, hunt->carriers.items[i].op_id));
    }
    int64_t harmless = 0;
    for (const struct carrier *earlier = hunt->carriers.items; earlier < source; earlier++) {
        harmless += earlier->from == NONE;
    }
    json_t *op = describe_op_fully(store, source->op_id);
    json_array_append_new(member(document, "next"), advise_on_op("To see the op alone:", "show",
                                                                 process_list, hunt->process, op));
    json_object_update_new(document, json_pack("{so ss ss? so sI}", "first", op, "origin",
                                               source->outside_id  ? "outside"
                                               : source->from_mask ? "mask"
                                                                   : "op",
                                               "reaches", hunt->reaches, "tensor",
                                               describe_tensor(store, source->outside_id),
                                               "earlier_harmless", (json_int_t)harmless));
}

json_t *trace_nan(const struct process_list *process_list) {
    struct hunt best = {0};
    int64_t masks = 0;
    int64_t unhashed = 0;
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        struct hunt hunt = {.process = &process_list->processes.items[i]};
        run_hunt(&hunt);
        masks += hunt.masks;
        unhashed += hunt.unhashed;
        bool better = is_better(&hunt, &best);
        free(better ? best.carriers.items : hunt.carriers.items);
        best = better ? hunt : best;
    }
    json_t *document =
        json_pack("{ss sn sn sn sn s[] si sI sI s[] s[]}", "kind", "nan", "first", "origin",
                  "reaches", "tensor", "path", "earlier_harmless", 0, "masks", (json_int_t)masks,
                  "unhashed", (json_int_t)unhashed, "incomplete", "next");
    add_gaps(member(document, "incomplete"), process_list, "the run");
    if (source_of(&best)) {
        explain_hunt(document, process_list, &best);
    }
    free(best.carriers.items);
    return document;
}
