/* Stands between the job and dnnl_primitive_execute. */
#include "shim/onednn/primitive.h"

#include <errno.h>
#include <stdio.h>

/* Room for the longest chain of post-ops. */
enum { ATTRS_BYTES = 6144 };

static void note_library(const struct onednn *library) {
    char text[48];
    snprintf(text, sizeof text, "%d.%d.%d", library->version.major, library->version.minor,
             library->version.patch);
    recorder.meta("onednn.version", text);
    if (library->call.isa && library->call.isa_name) {
        recorder.meta("onednn.isa", library->call.isa_name(library->call.isa()));
    }
}

static enum phase phase_of(const struct primitive *primitive) {
    return primitive->propagation >= BACKWARD ? PHASE_BACKWARD
           : primitive->propagation != 0      ? PHASE_FORWARD
                                              : PHASE_OTHER;
}

static struct shim_op *begin(const struct primitive *primitive) {
    bool random = primitive_memory(primitive, ARG_DROPOUT_SEED) ||
                  primitive_memory(primitive, ARG_ROUNDING_SEED);
    note_library(primitive->library);
    return recorder.begin(&(struct op_head){.layer = LAYER_ONEDNN,
                                            .name = primitive->kind,
                                            .traits = random ? OP_RANDOM : 0,
                                            .phase = phase_of(primitive)});
}

/* Returns the traits that the inputs reveal. Apart, so that its buffer is not on the stack while
 * the primitive runs. */
static __attribute__((noinline)) uint32_t start(const struct primitive *primitive,
                                                struct shim_op *op) {
    char text[ATTRS_BYTES];
    struct json json = {text, sizeof text, 0};
    const char *implementation = NULL;
    int inputs = primitive_list_operands(primitive, READS, op);
    primitive_attach(primitive, READS, op);
    primitive_write_attrs(primitive, &json);
    primitive_query(primitive, QUERY_IMPLEMENTATION, &implementation);
    const char *attrs = json_finish(&json);
    recorder.run(op, attrs ? attrs : "{\"partial\":true}", implementation);
    return primitive_is(primitive, "reorder") && inputs == 1 ? OP_COPIES : 0;
}

static const void *descriptor_of(const struct onednn *library, const void *handle) {
    const void *descriptor = NULL;
    if (library->call.descriptor) {
        library->call.descriptor(handle, &descriptor);
    } else {
        descriptor = library->call.descriptor_method(handle);
    }
    return descriptor;
}

int onednn_trace(const void *handle, const void *stream, int count,
                 const struct onednn_argument *arguments) {
    if (!handle || !stream || (count > 0 && !arguments)) {
        return ONEDNN_INVALID_ARGUMENTS;
    }
    int saved_errno = errno;
    const struct onednn *library = onednn_of(stream);
    if (!library || !library->call.execute) {
        return ONEDNN_RUNTIME_ERROR;
    }
    int64_t scalars[ONEDNN_MAX_HOST_SCALARS];
    struct primitive primitive = {
        .library = library, .arguments = arguments, .argument_count = count, .scalars = scalars};
    struct shim_op *op = NULL;
    if (library->traceable && recorder.active()) {
        primitive.descriptor = descriptor_of(library, handle);
        op = primitive_describe(&primitive) ? begin(&primitive) : NULL;
    }
    bool recorded = op && recorder.recorded(op);
    uint32_t traits = recorded ? start(&primitive, op) : 0;
    errno = saved_errno;

    int status = library->call.execute(handle, stream, count, arguments);

    saved_errno = errno;
    if (recorded && status == ONEDNN_SUCCESS) {
        primitive_list_operands(&primitive, WRITES, op);
        primitive_attach(&primitive, WRITES, op);
    }
    recorder.end(op, status == ONEDNN_SUCCESS ? traits : OP_FAILED);
    errno = saved_errno;
    return status;
}

__attribute__((visibility("default"), alias("onednn_trace"))) onednn_execute dnnl_primitive_execute;
