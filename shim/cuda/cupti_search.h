/* Finds a libcupti for the job. */
#ifndef OPSUM_SHIM_CUDA_CUPTI_SEARCH_H
#define OPSUM_SHIM_CUDA_CUPTI_SEARCH_H

/* A handle from dlopen, or NULL. */
void *cupti_open(void);

#endif
