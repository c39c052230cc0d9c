/* What a frame's function and file mean to the recorder. Without the GIL, on any thread. */
#ifndef OPSUM_SHIM_PYTHON_CODE_FACTS_H
#define OPSUM_SHIM_PYTHON_CODE_FACTS_H

#include "shim/python/stack.h"

enum code_fact {
    CODE_IS_THE_JOBS = 1 << 0, /* and not the framework's or Python's */
    CODE_IS_INSTALLED = 1 << 1,
    CODE_MAY_RUN_MODULE = 1 << 2,
    CODE_TUNES_KERNELS = 1 << 3,
    CODE_PICKLES_FOR_COLLECTIVE = 1 << 4,
};

/* Each op asks for those of every frame, so they are cached. */
unsigned code_facts(frame_t *frame);

#endif
