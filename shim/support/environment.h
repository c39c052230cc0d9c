/* The process's environment variables, handled without getenv and setenv, which a shell replaces
 * with its own. Set them only while the process starts, before it has threads. */
#ifndef OPSUM_SHIM_SUPPORT_ENVIRONMENT_H
#define OPSUM_SHIM_SUPPORT_ENVIRONMENT_H

#include <stdbool.h>

/* NULL if it is unset or empty. */
const char *environment_get(const char *name);
/* The same, in another list than `environ`. */
const char *environment_find(char *const *list, const char *name);
bool environment_set(const char *name, const char *value);
/* A copy of the list without LD_PRELOAD, for opsum's own programs. The caller frees the list. */
char **environment_without_preload(void);
/* -1 outside a distributed job. */
int environment_rank(void);
/* Calls `visit` with "env.NAME" and the value, for each variable known to affect numerics. */
void environment_numerics(void (*visit)(const char *key, const char *value));

#endif
