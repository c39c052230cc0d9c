#include "shim/support/json.h"

#include "shim/support/number.h"

#include <inttypes.h>
#include <stdio.h>

static void put(struct json *json, char letter) {
    if (json->length < json->capacity) {
        json->text[json->length++] = letter;
    }
}

static void put_all(struct json *json, const char *text) {
    for (; *text; text++) {
        put(json, *text);
    }
}

static void put_quoted(struct json *json, const char *text) {
    put(json, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (uint8_t)*text < ' ') {
            char escape[8];
            snprintf(escape, sizeof escape, "\\u%04x", (uint8_t)*text);
            put_all(json, escape);
        } else {
            put(json, *text);
        }
    }
    put(json, '"');
}

static void start_value(struct json *json, const char *key) {
    if (json->length > 0 && json->text[json->length - 1] != '{' &&
        json->text[json->length - 1] != '[') {
        put(json, ',');
    }
    if (key) {
        put_quoted(json, key);
        put(json, ':');
    }
}

void json_open(struct json *json, const char *key, char bracket) {
    start_value(json, key);
    put(json, bracket);
}

void json_close(struct json *json, char bracket) { put(json, bracket); }

void json_text(struct json *json, const char *key, const char *value) {
    start_value(json, key);
    put_quoted(json, value);
}

void json_integer(struct json *json, const char *key, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    start_value(json, key);
    put_all(json, text);
}

void json_integers(struct json *json, const char *key, const int64_t *values, int64_t count) {
    json_open(json, key, '[');
    for (int64_t i = 0; i < count; i++) {
        json_integer(json, NULL, values[i]);
    }
    json_close(json, ']');
}

void json_number(struct json *json, const char *key, double value) {
    char text[33];
    text[format_double(value, text)] = '\0';
    start_value(json, key);
    put_all(json, text);
}

void json_true(struct json *json, const char *key) {
    start_value(json, key);
    put_all(json, "true");
}

const char *json_finish(struct json *json) {
    if (json->length >= json->capacity) {
        return NULL;
    }
    json->text[json->length] = '\0';
    return json->text;
}
