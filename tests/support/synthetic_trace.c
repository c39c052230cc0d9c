#include "tests/support/synthetic_trace.h"

#include "core/op.h"
#include "kernels/digest/digest.h"
#include "store/ingest.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 16, MAX_ELEMENTS = 16, PROCESS_ID = 1 };

static const char process_sql[] =
    "-- name: add\n"
    "INSERT INTO process_rows (id, id_base, ending, exit_status, origin)\n"
    "VALUES (?, ?, ?, ?, 'root');";

struct named_tensor {
    const char *name, *layout;
    int64_t id; /* 0 for a tensor from outside until an op reads it */
    int64_t region, count;
    bool hashed;
    struct summary summary;
};

struct written_op {
    const char *name;
    int64_t step;
    int thread;
};

/* An op's statement, taken apart. */
struct op_statement {
    const char *name, *attrs;
    char *inputs[MAX_WORDS], *outputs[MAX_WORDS];
    int input_count, output_count, line;
    int64_t traits;
};

struct builder {
    struct store *store;
    struct ingest ingest;
    int64_t last_op, last_tensor, last_shared, last_region; /* serial numbers */
    int64_t step;
    int thread;
    enum phase phase;
    const char *ending;
    int64_t exit_status;
    ARRAY(struct named_tensor) tensors;
    ARRAY(struct written_op) ops;
};

struct record_body {
    _Alignas(int64_t) char bytes[1024];
    size_t size;
};

static void put(struct record_body *body, const void *bytes, size_t size) {
    cr_assert_leq(body->size + size, sizeof body->bytes);
    memcpy(body->bytes + body->size, bytes, size);
    body->size += size;
}

static void put_text(struct record_body *body, const char *text) {
    char mark = text ? TEXT_PRESENT : TEXT_ABSENT;
    put(body, &mark, 1);
    if (text) {
        put(body, text, strlen(text) + 1);
    }
}

static void send_body(struct builder *builder, enum record_type type, struct record_body *body) {
    struct cursor cursor = {.at = body->bytes, .left = body->size};
    ingest_record(builder->store, &builder->ingest, type, &cursor);
    cr_assert_not(cursor.bad, "the store refused a record of type %d", type);
}

static void send_struct(struct builder *builder, enum record_type type, const void *record,
                        size_t size) {
    struct record_body body = {0};
    put(&body, record, size);
    send_body(builder, type, &body);
}

static int64_t send_text(struct builder *builder, const char *text) {
    struct text_record record = {++builder->last_shared};
    struct record_body body = {0};
    put(&body, &record, sizeof record);
    put_text(&body, text);
    send_body(builder, RECORD_TEXT, &body);
    return record.id;
}

static int64_t send_site(struct builder *builder, const struct op_statement *op) {
    struct site_record record = {.id = ++builder->last_shared,
                                 .thread = builder->thread,
                                 .layer = LAYER_TORCH,
                                 .phase = builder->phase,
                                 .line = op->line};
    char *stem =
        builder->thread ? format_text("t%d.%s", builder->thread, op->name) : copy_text(op->name);
    const char *texts[] = {op->name, stem, NULL, NULL, NULL, NULL};
    struct record_body body = {0};
    put(&body, &record, sizeof record);
    for (int64_t i = 0; i < COUNT_OF(texts); i++) {
        put_text(&body, texts[i]);
    }
    send_body(builder, RECORD_SITE, &body);
    free(stem);
    return record.id;
}

static int64_t send_form(struct builder *builder, const char *role, int position, int64_t count,
                         const char *layout) {
    struct form_record record = {
        .id = ++builder->last_shared, .index = position, .dtype = DTYPE_FLOAT32, .ndim = 1};
    struct record_body body = {0};
    put(&body, &record, sizeof record);
    put(&body, &count, sizeof count);
    put_text(&body, role);
    put_text(&body, layout);
    send_body(builder, RECORD_FORM, &body);
    return record.id;
}

static void send_tensor(struct builder *builder, struct named_tensor *tensor, enum tensor_kind kind,
                        int position, int64_t form) {
    tensor->id = ++builder->last_tensor;
    struct tensor_record record = {.id = tensor->id,
                                   .op = builder->last_op,
                                   .form = form,
                                   .region = tensor->region,
                                   .kind = kind,
                                   .position = position};
    struct record_body body = {0};
    put(&body, &record, sizeof record);
    if (tensor->hashed) {
        put(&body, &tensor->summary, sizeof tensor->summary);
    }
    send_body(builder, RECORD_TENSOR, &body);
}

static int parse_integer(const char *text) {
    char *end = NULL;
    long number = strtol(text, &end, 10);
    cr_assert(end != text && !*end, "'%s' is no integer", text);
    return (int)number;
}

/* From "x=1,2,3" or "x=?". The result is valid until the next definition. */
static struct named_tensor *define_tensor(struct builder *builder, char *definition) {
    struct named_tensor *tensor = APPEND(builder->tensors);
    tensor->name = strsep(&definition, "=");
    cr_assert_not_null(definition, "'%s' has no values", tensor->name);
    tensor->hashed = strcmp(definition, "?") != 0;
    if (!tensor->hashed) {
        tensor->count = 1;
        return tensor;
    }
    float elements[MAX_ELEMENTS];
    while (definition) {
        const char *number = strsep(&definition, ",");
        char *end = NULL;
        cr_assert_lt(tensor->count, MAX_ELEMENTS);
        elements[tensor->count++] = strtof(number, &end);
        cr_assert(end != number && !*end, "'%s' is no number", number);
    }
    struct tensor view = {
        .data = elements, .dtype = DTYPE_FLOAT32, .ndim = 1, .shape = &tensor->count};
    cr_assert(digest_tensor(&view, &(struct digest_options){0}, NULL, &tensor->summary));
    return tensor;
}

static struct named_tensor *find_tensor(struct builder *builder, const char *name) {
    int64_t i = builder->tensors.count - 1;
    while (i >= 0 && strcmp(builder->tensors.items[i].name, name) != 0) {
        i--;
    }
    cr_assert_geq(i, 0, "no tensor is called '%s'", name);
    return &builder->tensors.items[i];
}

static void send_input(struct builder *builder, const char *name, int position) {
    struct named_tensor *tensor = find_tensor(builder, name);
    int64_t form = send_form(builder, "input", position, tensor->count, tensor->layout);
    if (tensor->id == 0) {
        send_tensor(builder, tensor, TENSOR_OUTSIDE, position, form);
    }
    struct input_record record = {.op = builder->last_op,
                                  .form = form,
                                  .tensor = tensor->id,
                                  .position = position,
                                  .whole = 1};
    send_struct(builder, RECORD_INPUT, &record, sizeof record);
}

/* The N of the op's uid. */
static int64_t number_op(struct builder *builder, const char *name) {
    int64_t number = 0;
    for (int64_t i = 0; i < builder->ops.count; i++) {
        const struct written_op *op = &builder->ops.items[i];
        if (op->step == builder->step && op->thread == builder->thread &&
            strcmp(op->name, name) == 0) {
            number++;
        }
    }
    *APPEND(builder->ops) = (struct written_op){name, builder->step, builder->thread};
    return number;
}

static void send_op(struct builder *builder, const struct op_statement *op) {
    int64_t id = ++builder->last_op;
    struct op_begin_record begin = {.op = id,
                                    .site = send_site(builder, op),
                                    .step = builder->step,
                                    .number = number_op(builder, op->name)};
    send_struct(builder, RECORD_OP_BEGIN, &begin, sizeof begin);
    for (int i = 0; i < op->input_count; i++) {
        send_input(builder, op->inputs[i], i);
    }
    struct op_run_record run = {.op = id, .attrs = send_text(builder, op->attrs), .start_ns = id};
    send_struct(builder, RECORD_OP_RUN, &run, sizeof run);
    for (int i = 0; i < op->output_count; i++) {
        struct named_tensor *tensor = define_tensor(builder, op->outputs[i]);
        int64_t form = send_form(builder, "result", i, tensor->count, NULL);
        send_tensor(builder, tensor, TENSOR_OUTPUT, i, form);
    }
    struct op_end_record end = {.op = id, .duration_ns = 1, .traits = op->traits};
    send_struct(builder, RECORD_OP_END, &end, sizeof end);
    if (op->traits & OP_OPAQUE) {
        builder->last_region = id;
    }
}

static enum op_trait parse_trait(const char *word) {
    static const struct {
        const char *word;
        enum op_trait trait;
    } traits[] = {
        {"+random", OP_RANDOM},     {"+copies", OP_COPIES},         {"+view", OP_VIEW},
        {"+in_place", OP_IN_PLACE}, {"+collective", OP_COLLECTIVE}, {"+opaque", OP_OPAQUE}};
    int64_t i = 0;
    while (i < COUNT_OF(traits) && strcmp(traits[i].word, word) != 0) {
        i++;
    }
    cr_assert_lt(i, COUNT_OF(traits), "'%s' is no trait", word);
    return traits[i].trait;
}

static enum phase parse_phase(const char *word) {
    enum phase phase = PHASE_FORWARD;
    while (phase < PHASE_COUNT && strcmp(phase_name(phase), word) != 0) {
        phase++;
    }
    cr_assert_lt(phase, PHASE_COUNT, "'%s' is no phase", word);
    return phase;
}

static struct op_statement parse_op(char **words, int count) {
    struct op_statement op = {.name = words[0], .attrs = "{}"};
    bool after_arrow = false;
    for (int i = 1; i < count; i++) {
        char *word = words[i];
        if (strcmp(word, "->") == 0) {
            after_arrow = true;
        } else if (*word == '@') {
            op.line = parse_integer(word + 1);
        } else if (*word == '{') {
            op.attrs = word;
        } else if (*word == '+') {
            op.traits |= parse_trait(word);
        } else if (after_arrow) {
            op.outputs[op.output_count++] = word;
        } else {
            op.inputs[op.input_count++] = word;
        }
    }
    cr_assert(after_arrow, "'%s' is neither a known statement nor an op with '->'", op.name);
    return op;
}

/* False if `key` begins no statement of two words. */
static bool run_setting(struct builder *builder, const char *key, char *value) {
    if (strcmp(key, "outside") == 0) {
        define_tensor(builder, value);
    } else if (strcmp(key, "compiled") == 0) {
        define_tensor(builder, value)->region = builder->last_region;
    } else if (strcmp(key, "padded") == 0) {
        define_tensor(builder, value)->layout = PADDED_LAYOUT;
    } else if (strcmp(key, "step") == 0) {
        builder->step = parse_integer(value);
    } else if (strcmp(key, "thread") == 0) {
        builder->thread = parse_integer(value);
    } else if (strcmp(key, "phase") == 0) {
        builder->phase = parse_phase(value);
    } else if (strcmp(key, "exit") == 0) {
        builder->exit_status = parse_integer(value);
    } else if (strcmp(key, "signal") == 0) {
        builder->ending = "signal";
        builder->exit_status = 128 + parse_integer(value);
    } else {
        return false;
    }
    return true;
}

static void run_statement(struct builder *builder, char *statement) {
    char *words[MAX_WORDS] = {NULL};
    int count = 0;
    while (statement && count < MAX_WORDS) {
        char *word = strsep(&statement, " ");
        if (*word) {
            words[count++] = word;
        }
    }
    cr_assert_null(statement, "a statement has too many words");
    if (count == 0 || (count == 2 && run_setting(builder, words[0], words[1]))) {
        return;
    }
    if (count == 1 && strcmp(words[0], "lost") == 0) {
        ingest_notice(builder->store, PROCESS_ID, NOTICE_LOST, 1, "records were lost");
    } else if (count == 3 && strcmp(words[0], "option") == 0) {
        ingest_meta(builder->store, 0, words[1], words[2]);
    } else {
        struct op_statement op = parse_op(words, count);
        send_op(builder, &op);
    }
}

void synthetic_trace_write(const char *path, const char *text) {
    struct builder builder = {
        .store = store_open(path, STORE_CREATE),
        .ingest = {.process_id = PROCESS_ID, .id_base = (int64_t)PROCESS_ID << STORE_SERIAL_BITS},
        .ending = "exit"};
    struct store *store = builder.store;
    cr_assert_not_null(store);
    store_execute(store, "BEGIN");
    char *copy = copy_text(text);
    for (char *rest = copy; rest;) {
        run_statement(&builder, strsep(&rest, ";"));
    }
    ingest_flush(store, &builder.ingest);
    store_run(store, store_query(store, process_sql, "add", "iiti", (int64_t)PROCESS_ID,
                                 builder.ingest.id_base, builder.ending, builder.exit_status));
    store_execute(store, "COMMIT");
    cr_assert(store_close(store));
    free(copy);
    free(builder.ingest.open.items);
    free(builder.tensors.items);
    free(builder.ops.items);
}
