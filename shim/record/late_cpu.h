/* For tests: with OPSUM_TEST_LATE_DIGESTS set, dense tensors in host memory take the route
 * of a GPU's. They are hashed in batches, and their digests come late and out of order. */
#ifndef OPSUM_SHIM_RECORD_LATE_CPU_H
#define OPSUM_SHIM_RECORD_LATE_CPU_H

/* As a recorded process starts, and in the child of a fork. */
void late_cpu_start(void);

#endif
