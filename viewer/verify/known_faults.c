#include "viewer/verify/known_faults.h"

#include "core/embed.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

EMBED(known_faults_json, "viewer/verify/known_faults.json");

json_t *known_faults_read(void) { return json_loads(known_faults_json, 0, NULL); }

/* An absent list allows every word. */
static bool lists(const json_t *fault, const char *key, const char *word, size_t length) {
    const char *list = member_text(fault, key, NULL);
    for (const char *at = list; at && *at; at += strspn(at, " ")) {
        size_t own = strcspn(at, " ");
        if (own == length && strncmp(at, word, length) == 0) {
            return true;
        }
        at += own;
    }
    return !list;
}

/* "aten::_foreach_add_" is "add". */
static bool has_op(const json_t *fault, const char *name) {
    static const char *const prefixes[] = {"aten::", "_foreach_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            name += strlen(prefixes[i]);
        }
    }
    size_t length = strlen(name);
    return lists(fault, "ops", name, length) ||
           (length > 0 && name[length - 1] == '_' && lists(fault, "ops", name, length - 1));
}

/* "2.13" is the version of "2.13.0+cpu". */
static bool has_version(const json_t *fault, const char *version) {
    FOR_ITEMS(listed, member(fault, "versions")) {
        size_t length = json_string_length(listed);
        if (strncmp(version, json_string_value(listed), length) == 0 && !isdigit(version[length])) {
            return true;
        }
    }
    return false;
}

/* All of the listed faults are in kernels for the CPU. */
static bool has_tensors(const json_t *fault, const json_t *op) {
    bool has_dtype = !member(fault, "dtypes");
    bool has_layout = !member(fault, "layouts");
    static const char *const sides[] = {"inputs", "outputs"};
    for (size_t i = 0; i < sizeof sides / sizeof *sides; i++) {
        FOR_ITEMS(tensor, member(op, sides[i])) {
            const char *dtype = member_text(tensor, "dtype", "");
            const char *layout = member_text(tensor, "layout", "");
            if (strncmp(member_text(tensor, "device", "cpu"), "cpu", strlen("cpu")) != 0) {
                return false;
            }
            if (lists(fault, "dtypes", dtype, strlen(dtype))) {
                has_dtype = true;
            }
            if (lists(fault, "layouts", layout, strlen(layout))) {
                has_layout = true;
            }
        }
    }
    return has_dtype && has_layout;
}

/* "nan" and "inf" are strings. */
static double number_in(const json_t *failure, const char *key) {
    const char *text = member_text(failure, key, NULL);
    return text ? strtod(text, NULL) : member_number(failure, key);
}

/* What is wrong with the worst element, so that another fault of the same op is not taken for this.
 */
static const char *symptom_of(const json_t *failure) {
    double got = number_in(failure, "got");
    double right = number_in(failure, "expected");
    if (member_integer(failure, "compared") == 0) {
        return "form";
    }
    if (!isfinite(got)) {
        return "not_finite";
    }
    if (!isfinite(right)) {
        return "finite";
    }
    if (got == 0) {
        return "zero";
    }
    return fabs(got - right) < 1e-4 * fmax(fabs(right), 1e-2) ? "digits" : "value";
}

/* How many of the op's inputs the fault lists under this key. */
static int count_listed_inputs(const json_t *fault, const char *key, const json_t *op) {
    int count = 0;
    FOR_ITEMS(input, member(op, "inputs")) {
        const char *name = member_text(input, "name", "");
        if (member(fault, key) && lists(fault, key, name, strlen(name))) {
            count++;
        }
    }
    return count;
}

static int count_words(const char *text) {
    int count = *text ? 1 : 0;
    for (; (text = strchr(text, ' ')); text++) {
        count++;
    }
    return count;
}

/* The op has all inputs of `with` and none of `without`. `input_has` names a count that is above
 * zero for some input, such as that of its NaNs. */
static bool has_inputs(const json_t *fault, const json_t *op) {
    if (count_listed_inputs(fault, "without", op) > 0 ||
        count_listed_inputs(fault, "with", op) < count_words(member_text(fault, "with", ""))) {
        return false;
    }
    const char *count = member_text(fault, "input_has", NULL);
    FOR_ITEMS(input, member(op, "inputs")) {
        if (count && member_integer(member(input, "tensor"), count) > 0) {
            return true;
        }
    }
    return !count;
}

/* `unless` has the values of arguments that rule the fault out. */
static bool has_attrs(const json_t *fault, const json_t *op) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(member(fault, "unless"), key, value) {
        if (json_equal(value, member(member(op, "attrs"), key))) {
            return false;
        }
    }
    return true;
}

json_t *known_faults_match(const json_t *libraries, const json_t *failure,
                           const json_t *environment) {
    const json_t *op = member(failure, "op");
    const json_t *library = member(libraries, member_text(op, "layer", ""));
    const char *version = member_text(environment, member_text(library, "version_key", ""), "");
    const char *symptom = symptom_of(failure);
    FOR_ITEMS(fault, member(library, "faults")) {
        if (has_op(fault, member_text(op, "name", "")) && has_version(fault, version) &&
            has_tensors(fault, op) && lists(fault, "symptoms", symptom, strlen(symptom)) &&
            has_inputs(fault, op) && has_attrs(fault, op)) {
            return json_pack("{sO sO sO}", "library", member(library, "name"), "versions",
                             member(fault, "versions"), "cause", member(fault, "cause"));
        }
    }
    return json_null();
}
