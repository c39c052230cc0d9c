/* Writes JSON into the caller's buffer, without allocating. One thread at a time.
 *
 * `key` names a member of an object, and is NULL for an item of an array or for the whole value. */
#ifndef OPSUM_SHIM_SUPPORT_JSON_H
#define OPSUM_SHIM_SUPPORT_JSON_H

#include <stdbool.h>
#include <stdint.h>

struct json {
    char *text;
    int64_t capacity, length;
};

/* `bracket` is '{' or '[', and for json_close its partner. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_text(struct json *json, const char *key, const char *value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_integers(struct json *json, const char *key, const int64_t *values, int64_t count);
void json_number(struct json *json, const char *key, double value);
void json_true(struct json *json, const char *key);
/* The text, or NULL if it did not fit. */
const char *json_finish(struct json *json);

#endif
