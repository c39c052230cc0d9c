/* Says which of two runs is wrong at an op that both captured. Computes only; one thread at a
 * time. */
#ifndef OPSUM_VIEWER_VERIFY_REFERENCE_BLAME_H
#define OPSUM_VIEWER_VERIFY_REFERENCE_BLAME_H

#include "reference/check.h"
#include "store/store.h"

enum { BLAME_ELEMENTS = 5, ELEMENT_TEXT = 160 };

enum blame { BLAME_NEITHER, BLAME_A, BLAME_B, BLAME_BOTH, BLAME_UNKNOWN };

struct differing_element {
    char element[ELEMENT_TEXT]; /* "result0[0,1,3,4]" */
    double values[2];           /* in runs A and B */
    /* Each run is held to the reference on its own inputs. NaN under BLAME_UNKNOWN. */
    double right[2], bound[2];
    bool outside[2];
};

struct reference_blame {
    enum blame blame;
    struct check checks[2]; /* of every element; `reason` explains BLAME_UNKNOWN */
    bool same_inputs;
    int64_t differing, total; /* scalars of the outputs that have one name and shape in both */
    int count;
    struct differing_element elements[BLAME_ELEMENTS]; /* the furthest apart first */
};

/* False, silently, unless both runs kept the op's data; an error shows in store_ok. */
bool reference_blame_find(struct store *a, int64_t a_op_id, struct store *b, int64_t b_op_id,
                          struct reference_blame *outcome);

/* For JSON: "neither", "a", "b", "both" or "unknown". */
const char *blame_name(enum blame blame);
/* For people: "both runs are within rounding of the reference", and so on. */
const char *blame_sentence(enum blame blame);

#endif
