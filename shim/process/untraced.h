/* Frameworks that no layer traces. A job that loads one gets a notice, so that a diff of its runs
 * never passes for whole. */
#ifndef OPSUM_SHIM_PROCESS_UNTRACED_H
#define OPSUM_SHIM_PROCESS_UNTRACED_H

struct library;

void untraced_library_loaded(const struct library *library);

#endif
