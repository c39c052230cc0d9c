/* A thunk is an address that stands for one function of one library. Calling it runs that
 * function's wrapper, and tells the wrapper which library was meant. x86-64 only, and only for
 * functions that take no floating-point value. */
#ifndef OPSUM_SHIM_CUDA_THUNKS_H
#define OPSUM_SHIM_CUDA_THUNKS_H

/* NULL if there is none left. It lasts while `real` is loaded. Hold the loader's lock. */
void *thunk_make(void *wrapper, void *real);
/* The function that a thunk stands for. Any other address is returned as it is. */
void *thunk_unwrap(void *address);
/* The function that this thread has just called through a thunk, or NULL. It answers once, and each
 * wrapper must ask before it does anything else. */
void *thunk_take_real(void);

#endif
