#include "reference/graph/stage.h"

#include <unistd.h>

struct stage *stage_start(struct plan *plan, enum body body) {
    struct stage *stage = plan_allocate(plan, 1, sizeof *stage);
    stage->problem.body = body;
    *APPEND(plan->draft.stages) = stage;
    return stage;
}

int stage_add_view(struct stage *stage, const struct node *node) {
    struct problem *problem = &stage->problem;
    int view = problem->view_count++;
    problem->array_count = problem->view_count;
    problem->views[view] = node->view;
    problem->arrays[view] = node->array;
    stage->sources[view] = node->stage;
    return view;
}

int64_t stage_items(const struct stage *stage) {
    return problem_span(&stage->problem, 0, stage->problem.outer);
}

static int64_t value_count(const struct stage *stage) {
    return stage_items(stage) * problem_width(&stage->problem);
}

/* Memory is committed when it is written, and running out then would end the process. */
static void count_filled(struct plan *plan, int64_t values) {
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    plan->draft.bytes_filled += (double)values * sizeof(struct value);
    if (plan->draft.bytes_filled > installed / 2) {
        refuse(plan, "the reference would need more than half of this machine's memory");
    }
}

static void request(struct plan *plan, struct stage *stage, int64_t offset) {
    if (!stage->requested) {
        stage->requested = plan_allocate(plan, stage_items(stage), sizeof *stage->requested);
        stage->pending = plan_allocate(plan, stage_items(stage), sizeof *stage->pending);
    }
    int64_t item = offset / problem_width(&stage->problem);
    if (!stage->requested[item]) {
        stage->requested[item] = true;
        stage->pending[stage->pending_count++] = item;
    }
}

static void request_reads(struct plan *plan, const struct stage *reader, int view, int64_t item) {
    const struct problem *problem = &reader->problem;
    int64_t inner = problem_span(problem, problem->outer, problem->ndim);
    int64_t start[MAX_VIEWS] = {0};
    problem_locate(problem, problem->outer, item, start);
    for (int64_t place = 0; place < inner; place++) {
        int64_t offsets[MAX_VIEWS];
        memcpy(offsets, start, sizeof offsets);
        problem_advance(problem, problem->outer, problem->ndim, place, offsets);
        request(plan, reader->sources[view], offsets[view]);
    }
}

/* `items` is NULL for all of them. */
static void request_sources(struct plan *plan, const struct stage *reader, const int64_t *items,
                            int64_t count) {
    const struct problem *problem = &reader->problem;
    double reads = (double)count * (double)problem_span(problem, problem->outer, problem->ndim);
    for (int view = 0; view < problem->view_count; view++) {
        struct stage *source = reader->sources[view];
        if (!source || source->complete || source->wanted_whole) {
            continue;
        }
        source->wanted_whole = !items || problem->tap_dims > 0 ||
                               problem->views[view].take_count > 0 ||
                               reads >= (double)value_count(source);
        for (int64_t i = 0; !source->wanted_whole && i < count; i++) {
            request_reads(plan, reader, view, items[i]);
        }
    }
}

static void evaluate(struct plan *plan, struct stage *stage, const int64_t *items, int64_t first,
                     int64_t count, struct value *results) {
    const struct check_options *options = plan->options;
    const struct backend *backend = options->backend ? options->backend : &cpu_backend;
    struct problem *problem = &stage->problem;
    for (int view = 0; view < problem->view_count; view++) {
        const struct stage *source = stage->sources[view];
        if (source && source->values) {
            problem->arrays[view] =
                (struct array){source->values, value_count(source) * (int64_t)sizeof *results};
        }
    }
    double work = larger(stage->item_work, 1);
    int64_t most = (int64_t)larger(smaller(backend->batch_work / work, (double)count), 256);
    for (int64_t done = 0; done < count; done += most) {
        int64_t size = count - done < most ? count - done : most;
        struct batch batch = {items ? items + done : NULL, first + done, size, work * (double)size};
        if (!backend->evaluate(backend, problem, &batch, results + done * problem_width(problem))) {
            plan->backend_failed = true;
            refuse(plan, "the reference could not be run");
        }
        if (options->progress) {
            options->progress(options->context, (double)(done + size) / (double)count);
        }
    }
}

static void fill(struct plan *plan, struct stage *stage) {
    int64_t width = problem_width(&stage->problem);
    if (!stage->values) {
        stage->values = plan_allocate(plan, value_count(stage), sizeof *stage->values);
    }
    if (stage->wanted_whole) {
        count_filled(plan, value_count(stage));
        evaluate(plan, stage, NULL, 0, stage_items(stage), stage->values);
        stage->complete = true;
    } else {
        struct value *results = plan_allocate(plan, stage->pending_count * width, sizeof *results);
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
               int64_t count, struct value *results) {
    struct stage **stages = plan->draft.stages.items;
    request_sources(plan, stage, items, count);
    for (int64_t i = plan->draft.stages.count - 1; i >= 0; i--) {
        if (is_due(stages[i])) {
            request_sources(plan, stages[i], stages[i]->wanted_whole ? NULL : stages[i]->pending,
                            stages[i]->pending_count);
        }
    }
    for (int64_t i = 0; i < plan->draft.stages.count; i++) {
        if (is_due(stages[i])) {
            fill(plan, stages[i]);
        }
    }
    evaluate(plan, stage, items, first, count, results);
}

const struct value *node_values(struct plan *plan, struct node *x) {
    int64_t count = shape_count(x->shape);
    count_filled(plan, count);
    struct value *values = plan_allocate(plan, count, sizeof *values);
    stage_run(plan, formula_stage(plan, x, x->shape), NULL, 0, count, values);
    return values;
}
