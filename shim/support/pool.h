/* Memory for what the recorder keeps about each tensor. It is not from the job's heap: there, small
 * blocks that outlive their neighbours would keep freed tensors from merging, and the heap would
 * grow. Hold the log's lock. */
#ifndef OPSUM_SHIM_SUPPORT_POOL_H
#define OPSUM_SHIM_SUPPORT_POOL_H

#include <stddef.h>

enum { POOL_LARGEST = 2048 };

/* Not zeroed. NULL when memory is short. `size` is at most POOL_LARGEST. */
void *pool_take(size_t size);
void pool_give_back(void *block, size_t size);

/* In the child of a fork, which must give back none of its parent's blocks. */
void pool_forked(void);

#endif
