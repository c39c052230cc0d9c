#include "viewer/diff/document/fields.h"

#include <math.h>

void field_set(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value ? value : json_null());
}

void field_set_text(json_t *object, const char *key, const char *text) {
    field_set(object, key, json_from_text(text));
}

void field_set_integer(json_t *object, const char *key, int64_t integer) {
    field_set(object, key, json_integer(integer));
}

void field_set_bool(json_t *object, const char *key, bool flag) {
    field_set(object, key, json_boolean(flag));
}

void field_set_distance(json_t *object, const char *key, double distance) {
    field_set(object, key, isfinite(distance) ? json_real(distance) : NULL);
}
