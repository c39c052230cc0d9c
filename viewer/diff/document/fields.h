/* Sets the members of a document, each by its name. One thread at a time. */
#ifndef OPSUM_VIEWER_DIFF_DOCUMENT_FIELDS_H
#define OPSUM_VIEWER_DIFF_DOCUMENT_FIELDS_H

#include "viewer/util/json.h"

/* Takes `value`. NULL becomes null. */
void field_set(json_t *object, const char *key, json_t *value);
void field_set_text(json_t *object, const char *key, const char *text);
void field_set_integer(json_t *object, const char *key, int64_t integer);
void field_set_bool(json_t *object, const char *key, bool flag);
/* Null for an unknown one. */
void field_set_distance(json_t *object, const char *key, double distance);

#endif
