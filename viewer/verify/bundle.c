#include "viewer/verify/bundle.h"

#include "core/embed.h"
#include "core/error.h"
#include "viewer/trace/describe.h"
#include "viewer/util/check_json.h"
#include "viewer/util/files.h"
#include "viewer/util/npy.h"
#include "viewer/util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EMBED(repro_script, "viewer/verify/repro.py");
EMBED(kernel_script, "viewer/verify/repro_kernel.py");
EMBED(node_script, "viewer/verify/repro_node.py");
EMBED(tensorflow_script, "viewer/verify/repro_tensorflow.py");

static bool is_empty(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) {
        return FAIL("%s: %s; choose another place with -o", folder, strerror(errno));
    }
    bool empty = true;
    for (const struct dirent *entry; empty && (entry = readdir(listing));) {
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    }
    closedir(listing);
    return empty || FAIL("%s is not empty; choose a new folder with -o", folder);
}

static bool write_text(const char *folder, const char *name, const char *text, const char *end) {
    char *path = format_text("%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    bool written = file && fprintf(file, "%s%s", text, end) >= 0;
    bool ok = (file && fclose(file) == 0 && written) ||
              FAIL("%s: %s; check the disk and its free space", path, strerror(errno));
    free(path);
    return ok;
}

/* "input2_tensors_2.npy": nothing of the name can lead out of the folder. */
static char *file_name(const char *role, int64_t position, const char *operand) {
    char name[48] = "";
    for (size_t length = 0; *operand && length + 1 < sizeof name; operand++) {
        if (*operand != ']') {
            name[length++] = isalnum((unsigned char)*operand) ? *operand : '_';
        }
    }
    return format_text("%s%" PRId64 "_%s.npy", role, position, name);
}

/* `item` is the trace's own description of the operand, or NULL. */
static json_t *describe_operand(const struct operand *operand, const json_t *item) {
    json_t *shape = json_array();
    for (int dim = 0; dim < operand->tensor.ndim; dim++) {
        json_array_append_new(shape, json_integer(operand->tensor.shape[dim]));
    }
    json_t *described = json_pack("{so so so sn sn sn sn}", "name", json_from_text(operand->name),
                                  "dtype", json_from_text(dtype_name(operand->tensor.dtype)),
                                  "shape", shape, "strides", "layout", "device", "file");
    if (item) {
        const json_t *holder = member(item, "tensor") ? member(item, "tensor") : item;
        json_object_set_new(described, "device",
                            json_from_text(member_text(holder, "device", NULL)));
        json_object_set(described, "strides", json_object_get(item, "strides"));
        json_object_set(described, "layout", json_object_get(item, "layout"));
        json_object_set_new(described, "is_parameter",
                            json_boolean(member_text(holder, "parameter", NULL)));
    }
    return described;
}

/* Replaces the op's list `key` with one that names the files. */
static bool write_operands(const char *folder, json_t *op, const char *key, const char *role,
                           const struct operand *operands, int64_t count) {
    json_t *list = json_array();
    json_t *traced = json_object();
    FOR_ITEMS(item, member(op, key)) {
        json_object_set_nocheck(traced, member_text(item, "name", ""), item);
    }
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++) {
        if (op_input_is_unread(&operands[i])) {
            continue;
        }
        json_t *described = describe_operand(&operands[i], member(traced, operands[i].name));
        if (operands[i].tensor.data) {
            char *name = file_name(role, i, operands[i].name);
            char *path = format_text("%s/%s", folder, name);
            ok = npy_write(path, &operands[i].tensor);
            json_object_set_new(described, "file", json_string(name));
            free(path);
            free(name);
        }
        json_array_append_new(list, described);
    }
    json_decref(traced);
    json_object_set_new(op, key, list);
    return ok;
}

static json_t *check_again(const struct capture *capture) {
    struct check check;
    check_call(&capture->call,
               &(struct check_options){.every_element = true, .ran_on_gpu = capture->ran_on_gpu},
               &check);
    json_t *outcome = check_json_outcome(&capture->call, &check);
    json_object_del(outcome, "map");
    if (check.verdict == CHECK_FAIL && !check.mismatch.output[0]) {
        json_object_set_new(outcome, "output", json_integer(check.worst.output));
        json_object_set_new(outcome, "scalar", json_integer(check.worst.scalar));
    }
    return outcome;
}

/* A text that the shim kept with the op's inputs, or NULL. The caller frees it. */
static char *attached_text(const struct call *call, const char *name) {
    for (int64_t i = 0; i < call->input_count; i++) {
        const struct tensor *text = &call->inputs[i].tensor;
        if (text->data && strcmp(call->inputs[i].name, name) == 0) {
            return format_text("%.*s", (int)tensor_bytes(text), (const char *)text->data);
        }
    }
    return NULL;
}

/* A generated kernel's source, and how its arguments lay in memory. */
static bool write_kernel(const char *folder, json_t *op, const struct call *call) {
    char *source = attached_text(call, UNREAD_PREFIX "source");
    char *arguments = attached_text(call, UNREAD_PREFIX "arguments");
    bool is_triton = text_starts_with(member_text(op, "impl", ""), "triton");
    const char *file = is_triton ? "kernel.py" : "kernel.cpp";
    bool ok = !source || !arguments || write_text(folder, file, source, "");
    if (source && arguments) {
        json_object_set_new(op, "source", json_string(file));
        json_object_set_new(op, "arguments", json_loads(arguments, 0, NULL));
    }
    free(arguments);
    free(source);
    return ok;
}

/* A bug report is public, so the job's own paths, code and command line stay out. */
static json_t *describe_for_report(const struct process *process, int64_t op_id) {
    static const char *const kept[] = {"uid",  "name",   "layer",   "attrs",
                                       "impl", "inputs", "outputs", "fused"};
    json_t *traced = describe_op_fully(process->store, op_id);
    json_t *op = json_object();
    for (int64_t i = 0; i < COUNT_OF(kept); i++) {
        json_object_set(op, kept[i], json_object_get(traced, kept[i]));
    }
    json_decref(traced);
    json_t *environment = describe_environment(process);
    json_object_set_new(environment, "command", json_null());
    json_object_set_new(op, "environment", environment);
    return op;
}

static const char *script_for(enum layer layer) {
    switch (layer) {
    case LAYER_INDUCTOR:
        return kernel_script;
    case LAYER_ONNXRUNTIME:
        return node_script;
    case LAYER_TENSORFLOW:
        return tensorflow_script;
    default:
        return repro_script;
    }
}

bool bundle_write(const char *folder, const struct process *process, int64_t op_id,
                  const struct capture *capture) {
    const struct call *call = &capture->call;
    json_t *op = describe_for_report(process, op_id);
    bool ok = store_ok(process->store) && files_make_folder(folder) && is_empty(folder) &&
              write_operands(folder, op, "inputs", "input", call->inputs, call->input_count) &&
              write_operands(folder, op, "outputs", "output", call->outputs, call->output_count) &&
              write_kernel(folder, op, call);
    if (ok) {
        json_object_set_new(op, "check", check_again(capture));
        char *text = json_dumps(op, JSON_INDENT(1) | JSON_ENSURE_ASCII);
        ok = write_text(folder, "op.json", text, "\n") &&
             (!layer_info(call->layer)->has_repro_script ||
              write_text(folder, "repro.py", script_for(call->layer), ""));
        free(text);
    }
    json_decref(op);
    return ok;
}
