#include "reference/graph/stage.h"

#include <unistd.h>

/* The numbers of the stages that a run may have to fill. */
struct stage_range {
    int64_t first, last;
};

struct stage *stage_keep(struct plan *plan, const struct stage *stage) {
    struct stage *kept = plan_allocate(plan, 1, sizeof *kept);
    *kept = *stage;
    kept->number = plan->state.stages.count;
    *APPEND(plan->state.stages) = kept;
    return kept;
}

struct stage *stage_start(struct plan *plan, enum kernel_kind kind) {
    return stage_keep(plan, &(struct stage){.spec.kind = kind});
}

int stage_add_view(struct stage *stage, const struct node *node) {
    struct kernel_spec *spec = &stage->spec;
    int view = spec->view_count++;
    spec->array_count = spec->view_count;
    spec->views[view] = node->view;
    spec->arrays[view] = node->array;
    stage->sources[view] = node->stage;
    return view;
}

int64_t stage_items(const struct stage *stage) {
    return kernel_spec_span(&stage->spec, 0, stage->spec.outer);
}

static int64_t value_count(const struct stage *stage) {
    return stage_items(stage) * kernel_spec_width(&stage->spec);
}

/* Memory is committed when it is written, and running out then would end the process. */
static void count_filled(struct plan *plan, int64_t values) {
    enum { ALWAYS_THERE = 1 << 24 };
    plan->state.bytes_filled += (double)values * sizeof(struct bounded_value);
    if (plan->state.bytes_filled < ALWAYS_THERE) {
        return;
    }
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (plan->state.bytes_filled > installed / 2) {
        plan_unsupported(plan, "the reference would need more than half of this machine's memory");
    }
}

static void request(struct plan *plan, struct stage *stage, int64_t offset) {
    if (!stage->requested) {
        stage->requested = plan_allocate(plan, stage_items(stage), sizeof *stage->requested);
        stage->pending = plan_allocate(plan, stage_items(stage), sizeof *stage->pending);
    }
    int64_t item = offset / kernel_spec_width(&stage->spec);
    if (!stage->requested[item]) {
        stage->requested[item] = true;
        stage->pending[stage->pending_count++] = item;
    }
}

static void request_reads(struct plan *plan, const struct stage *reader, int view, int64_t item) {
    const struct kernel_spec *spec = &reader->spec;
    int64_t inner = kernel_spec_span(spec, spec->outer, spec->ndim);
    int64_t start[MAX_VIEWS] = {0};
    kernel_spec_locate(spec, spec->outer, item, start);
    for (int64_t place = 0; place < inner; place++) {
        int64_t offsets[MAX_VIEWS];
        memcpy(offsets, start, sizeof offsets);
        kernel_spec_advance(spec, spec->outer, spec->ndim, place, offsets);
        request(plan, reader->sources[view], offsets[view]);
    }
}

/* `items` is NULL for all of them. */
static void request_sources(struct plan *plan, const struct stage *reader, const int64_t *items,
                            int64_t count, struct stage_range *range) {
    const struct kernel_spec *spec = &reader->spec;
    double reads = (double)count * (double)kernel_spec_span(spec, spec->outer, spec->ndim);
    for (int view = 0; view < spec->view_count; view++) {
        struct stage *source = reader->sources[view];
        if (!source || source->complete || source->wanted_whole) {
            continue;
        }
        if (source->number < range->first) {
            range->first = source->number;
        }
        if (source->number > range->last) {
            range->last = source->number;
        }
        source->wanted_whole = !items || spec->tap_dims > 0 || spec->views[view].take_count > 0 ||
                               reads >= (double)value_count(source);
        for (int64_t i = 0; !source->wanted_whole && i < count; i++) {
            request_reads(plan, reader, view, items[i]);
        }
    }
}

static void evaluate(struct plan *plan, struct stage *stage, const int64_t *items, int64_t first,
                     int64_t count, struct bounded_value *results) {
    const struct check_options *options = plan->options;
    const struct backend *backend = options->backend ? options->backend : &cpu_backend;
    struct kernel_spec *spec = &stage->spec;
    for (int view = 0; view < spec->view_count; view++) {
        const struct stage *source = stage->sources[view];
        if (source && source->values) {
            spec->arrays[view] =
                (struct array){source->values, value_count(source) * (int64_t)sizeof *results};
        }
    }
    double work = larger(stage->item_work, 1);
    int64_t most = (int64_t)larger(smaller(backend->batch_work / work, (double)count), 256);
    for (int64_t done = 0; done < count; done += most) {
        int64_t size = count - done < most ? count - done : most;
        struct item_batch batch = {items ? items + done : NULL, first + done, size,
                                   work * (double)size};
        if (!backend->evaluate(backend, spec, &batch, results + done * kernel_spec_width(spec))) {
            plan->backend_failed = true;
            plan_unsupported(plan, "the reference could not be run");
        }
        if (options->progress) {
            options->progress(options->context, (double)(done + size) / (double)count);
        }
    }
}

static void fill(struct plan *plan, struct stage *stage) {
    int64_t width = kernel_spec_width(&stage->spec);
    if (!stage->values) {
        stage->values = plan_allocate(plan, value_count(stage), sizeof *stage->values);
    }
    if (stage->wanted_whole) {
        count_filled(plan, value_count(stage));
        evaluate(plan, stage, NULL, 0, stage_items(stage), stage->values);
        stage->complete = true;
    } else {
        struct bounded_value *results =
            plan_allocate(plan, stage->pending_count * width, sizeof *results);
        evaluate(plan, stage, stage->pending, 0, stage->pending_count, results);
        for (int64_t i = 0; i < stage->pending_count; i++) {
            memcpy(stage->values + stage->pending[i] * width, results + i * width,
                   width * sizeof *results);
        }
    }
    stage->pending_count = 0;
}

static bool is_due(const struct stage *stage) {
    return !stage->complete && (stage->wanted_whole || stage->pending_count > 0);
}

void stage_run(struct plan *plan, struct stage *stage, const int64_t *items, int64_t first,
               int64_t count, struct bounded_value *results) {
    struct stage **stages = plan->state.stages.items;
    struct stage_range range = {INT64_MAX, -1};
    request_sources(plan, stage, items, count, &range);
    for (int64_t i = range.last; i >= range.first; i--) {
        if (is_due(stages[i])) {
            request_sources(plan, stages[i], stages[i]->wanted_whole ? NULL : stages[i]->pending,
                            stages[i]->pending_count, &range);
        }
    }
    for (int64_t i = range.first; i <= range.last; i++) {
        if (is_due(stages[i])) {
            fill(plan, stages[i]);
        }
    }
    evaluate(plan, stage, items, first, count, results);
}

const struct bounded_value *node_values(struct plan *plan, struct node *x) {
    int64_t count = shape_count(x->shape);
    count_filled(plan, count);
    struct bounded_value *values = plan_allocate(plan, count, sizeof *values);
    struct stage stage = node_compile(plan, x, x->shape);
    stage_run(plan, &stage, NULL, 0, count, values);
    return values;
}
