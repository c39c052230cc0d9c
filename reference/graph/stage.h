/* A stage is a kernel spec whose views may read the results of earlier stages. Running one computes
 * just those earlier results that it needs, once each. Stages belong to the plan. */
#ifndef OPSUM_REFERENCE_GRAPH_STAGE_H
#define OPSUM_REFERENCE_GRAPH_STAGE_H

#include "reference/graph/node.h"

struct stage {
    struct kernel_spec spec;
    struct stage *sources[MAX_VIEWS];
    double item_work;
    int64_t number; /* among those that the plan keeps; its sources have lower ones */

    struct bounded_value *values;
    bool *requested; /* for each item: computed already, or among `pending` */
    int64_t *pending;
    int64_t pending_count;
    bool wanted_whole, complete;
};

/* Only a stage that the plan keeps can be a source. */
struct stage *stage_keep(struct plan *plan, const struct stage *stage);
/* A new one, which is kept. */
struct stage *stage_start(struct plan *plan, enum kernel_kind kind);
/* Makes the next view read what the node reads, and returns its number. */
int stage_add_view(struct stage *stage, const struct node *node);
int64_t stage_items(const struct stage *stage);

/* The stage whose items are the elements of a real x, broadcast to `shape`. It is not kept. */
struct stage node_compile(struct plan *plan, struct node *x, struct shape shape);

/* Computes items items[0..count), or first..first+count where `items` is NULL. */
void stage_run(struct plan *plan, struct stage *stage, const int64_t *items, int64_t first,
               int64_t count, struct bounded_value *results);
/* All elements of a real node, now. */
const struct bounded_value *node_values(struct plan *plan, struct node *x);

#endif
