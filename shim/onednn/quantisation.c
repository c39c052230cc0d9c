/* Writes the attrs that say how a primitive's integers stand for real numbers. */
#include "shim/onednn/primitive.h"

#include "shim/onednn/private.h"

#include <stdio.h>

static bool find_quantisation(const struct primitive *primitive, enum quantisation_kind kind,
                              int argument, struct quantisation *found) {
    const struct onednn *library = primitive->library;
    if (library->version.major == 3) {
        return private_quantisation(library, primitive->attributes, kind, argument, found);
    }
    __typeof__(library->call.scales_2) get =
        kind == SCALES ? library->call.scales_2 : library->call.zero_points_2;
    int64_t count;
    const void *values;
    return get &&
           get(primitive->attributes, argument, &count, &found->mask, &values) == ONEDNN_SUCCESS;
}

static void write_masks(const struct primitive *primitive, enum quantisation_kind kind,
                        struct json *json) {
    static const struct {
        int argument;
        const char *name;
    } owners[] = {{ARG_SRC, "src"}, {ARG_WEIGHTS, "weights"}, {ARG_DST, "dst"}};
    const char *values = kind == SCALES ? "scales" : "zero_points";
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        struct quantisation found = {0};
        char key[48];
        if (!find_quantisation(primitive, kind, owners[i].argument, &found) || found.mask == 0) {
            continue;
        }
        snprintf(key, sizeof key, "%s_%s_mask", owners[i].name, values);
        json_integer(json, key, found.mask);
        if (found.group_count > 0) {
            snprintf(key, sizeof key, "%s_%s_groups", owners[i].name, values);
            json_integers(json, key, found.groups, found.group_count);
        }
    }
}

/* An RNN's data has a scale and a shift of its own. */
static void write_rnn_quantisation(const struct primitive *primitive, struct json *json) {
    const struct onednn_functions *call = &primitive->library->call;
    float scale = 1;
    float shift = 0;
    if (primitive_is(primitive, "reorder") && call->rnn_data_quantisation) {
        call->rnn_data_quantisation(primitive->attributes, &scale, &shift);
    }
    if (scale != 1 || shift != 0) {
        json_number(json, "rnn_data_scale", scale);
        json_number(json, "rnn_data_shift", shift);
    }
}

static void write_compensation(const struct primitive *primitive, struct json *json) {
    struct onednn_tensor weights;
    int number = primitive_is(primitive, "reorder") ? ARG_DST : ARG_WEIGHTS;
    if (!onednn_read_memory(primitive->library, primitive_memory(primitive, number), &weights) ||
        !weights.compensated) {
        return;
    }
    json_true(json, "compensation");
    const struct onednn_extra *extra = weights.extra;
    if (extra) {
        json_number(json, "scale_adjust",
                    extra->flags & EXTRA_SCALE_ADJUST ? extra->scale_adjust : 1);
    }
}

void primitive_write_quantisation(const struct primitive *primitive, struct json *json) {
    if (primitive->attributes) {
        write_masks(primitive, SCALES, json);
        write_masks(primitive, ZERO_POINTS, json);
        write_rnn_quantisation(primitive, json);
    }
    write_compensation(primitive, json);
}
