// The PyTorch adapter: decides what each RecordFunction is (an op, an API call around ops, a grad
// node, an optimizer step, compiled code or nothing), and tells the shim.
#include "shim/torch/inductor/exports.hpp"
#include "shim/torch/names.hpp"
#include "shim/torch/nested.hpp"
#include "shim/torch/op.hpp"
#include "shim/torch/steps_only.hpp"
#include "shim/torch/workers.hpp"

#include <ATen/SequenceNumber.h>
#include <c10/core/GradMode.h>

#include <exception>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace opsum {
namespace {

// What a record opened, and must close at its end.
struct Opened : at::ObserverContext {
    struct Thread *thread = nullptr;
    bool api = false, op = false, mutes = false, links_all = false, links_first = false;
    bool optimizer = false, region = false, node = false, evaluation = false;
    bool accumulates = false, issued_collective = false; // DDP's hook follows AccumulateGrad
    Opened *outer_evaluation = nullptr;
    uint64_t first_node = 0;
    int exceptions = 0;
};

struct Thread {
    SchemaCache schemas;
    Op op;
    int muted = 0;
    Opened *evaluation = nullptr; // the engine's work around one grad node: hooks and sums
    bool is_foreign = false;      // started by a library, not by the job
    int known_threads = 0;
};

std::atomic<bool> collectives_seen;

bool starts_with(const char *text, const char *prefix) {
    return std::strncmp(text, prefix, std::strlen(prefix)) == 0;
}

bool has_python_frames() { return host->python && host->python->has_frames(); }

bool is_library_thread() {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return std::strstr(name, "gloo") ||
           (host->python && syscall(SYS_gettid) != getpid() && !has_python_frames());
}

thread_local Thread *current_thread;

RARE Thread *start_thread() {
    static thread_local bool gone;
    struct Owner {
        Thread thread;
        Owner() { thread.is_foreign = is_library_thread(); }
        ~Owner() {
            gone = true;
            current_thread = nullptr;
        }
    };
    if (gone) {
        return nullptr;
    }
    static thread_local Owner owner;
    return current_thread = &owner.thread;
}

// NULL once the thread's destructors have run: a static's destructor may still call an op.
Thread *this_thread() { return current_thread ? current_thread : start_thread(); }

struct DispatchInfo {
    c10::DispatchKeySet keys; // of the tensors and the thread, as the dispatcher will see them
    c10::DispatchKeySet tensor_keys;
    bool on_meta = false, needs_grad = false, are_dense = true;
};

DispatchInfo inspect_dispatch(const Schema &schema, Values arguments) {
    DispatchInfo found;
    for (size_t i = 0; i < arguments.size(); i++) {
        if (schema.arguments[i].holds_tensors) {
            each_tensor(arguments[i], [&](const at::Tensor &tensor, int) {
                found.tensor_keys = found.tensor_keys | tensor.key_set();
                if (!tensor.key_set().has(c10::DispatchKey::Dense)) {
                    found.are_dense = false;
                }
                if (tensor.requires_grad()) {
                    found.needs_grad = true;
                }
            });
        } else if (arguments[i].isDevice()) {
            if (arguments[i].toDevice().type() == c10::kMeta) {
                found.on_meta = true;
            }
        }
    }
    c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
    found.keys = (found.tensor_keys | local.included_) - local.excluded_;
    if (found.keys.has_backend(c10::BackendComponent::MetaBit)) {
        found.on_meta = true;
    }
    return found;
}

bool has_own_kernel(const Schema &schema, c10::DispatchKeySet keys) {
    using Key = c10::DispatchKey;
    constexpr c10::DispatchKeySet after_autograd(c10::DispatchKeySet::FULL_AFTER,
                                                 Key::BackendSelect);
    Key backend = (keys & after_autograd).highestPriorityTypeId();
    if (backend == Key::CPU || backend == Key::Undefined) {
        return schema.has_cpu_kernel;
    }
    return backend == Key::CUDA ? schema.has_cuda_kernel : schema.has_kernel(backend);
}

// Such a call reaches the dispatcher again, as the ops that do the work.
bool is_taken_apart(const Schema &schema, const DispatchInfo &found) {
    return found.keys.has_any(wrapper_keys) || schema.rule_flags & RULE_COMPOSITE ||
           (!schema.autocast_keys.empty() && found.keys.has_any(schema.autocast_keys)) ||
           (schema.composite && !has_own_kernel(schema, found.tensor_keys));
}

enum phase phase_now(const Thread &thread, const DispatchInfo &found) {
    if (!thread.evaluation) {
        return found.needs_grad && c10::GradMode::is_enabled() ? PHASE_FORWARD : PHASE_OTHER;
    }
    return thread.evaluation->node && c10::GradMode::is_enabled() ? PHASE_FORWARD : PHASE_BACKWARD;
}

void note_thread_count(Thread &thread, const Schema &schema) {
    // Asking starts PyTorch's thread settings, which an op that computes does anyway. The many
    // pointwise ops need not ask again, as the count does not change their results.
    if (schema.traits & (OP_VIEW | OP_ALLOCATES) || thread.is_foreign ||
        (thread.known_threads && schema.calls_nothing_of_note)) {
        return;
    }
    int count = at::get_num_threads();
    if (count != thread.known_threads) {
        thread.known_threads = count;
        host->recorder->meta("threads", std::to_string(count).c_str());
    }
}

// A call from Python lets go of the GIL, and so does the autograd engine. `tolist` and `numpy`
// keep it.
RARE void note_export(const at::Tensor &tensor, const DispatchInfo &found) {
    if (host->python && host->python->holds_gil() && !found.keys.has_any(wrapper_keys)) {
        Operand operand(tensor, "self", -1, input_flags(tensor));
        host->recorder->host_read(LAYER_TORCH, operand.get());
    }
}

// Under torch.multiprocessing.spawn no variable gives the rank. A job whose collectives run without
// a default group is soon left in peace.
RARE void learn_rank() {
    constexpr int most_failures = 8;
    static std::atomic<int> failures;
    if (!host->recorder->lacks_rank() || failures >= most_failures || !has_python_frames()) {
        return;
    }
    const char *module = "torch.distributed.distributed_c10d";
    int64_t rank = host->python->ask_integer(module, "_world", "_default_pg", "rank");
    if (rank < 0) {
        rank = host->python->ask_integer(module, "GroupMember", "WORLD", "rank"); // PyTorch 1
    }
    if (rank < 0) {
        failures++;
    } else {
        host->recorder->set_rank(static_cast<int>(rank));
    }
}

void begin_call(Opened &opened, const Schema &schema, Values arguments) {
    Thread &thread = *opened.thread;
    // A collective's own copies run on its worker threads, while its output is pending. So does a
    // Python callback of its future, unless the future was complete when the callback was added.
    bool on_worker = thread.is_foreign && collectives_seen;
    bool on_any_thread = on_worker || (thread.evaluation && thread.evaluation->issued_collective &&
                                       !(schema.traits & OP_COLLECTIVE));
    DispatchInfo found = inspect_dispatch(schema, arguments);
    bool is_fake = found.on_meta && !found.keys.has_any(wrapper_keys);
    if (is_fake) {
        host->recorder->notice(NOTICE_INFO, "ops on meta or fake tensors have no values to record");
        inductor::note_fake_op();
    }
    bool is_internal = on_worker && !has_python_frames();
    if (is_internal) {
        host->recorder->notice(NOTICE_INFO,
                               "ops on a library's own threads count as its collective's");
    }
    if (is_fake || is_internal || schema.rule_flags & RULE_SILENT) {
        opened.mutes = true;
        thread.muted++;
        host->recorder->mute_cuda(true);
        return;
    }
    if (schema.rule_flags & RULE_EXPORTS) {
        note_export(arguments[0].toTensor(), found);
    }
    opened.api = opened.links_all = true;
    host->recorder->api_begin(schema.name.c_str());
    if (is_taken_apart(schema, found)) {
        return;
    }
    if (schema.traits & OP_COLLECTIVE) {
        collectives_seen = true;
        if (thread.evaluation) {
            thread.evaluation->issued_collective = thread.evaluation->accumulates;
        }
    }
    note_thread_count(thread, schema);
    opened.op = true;
    bool is_plain =
        schema.calls_nothing_of_note || (schema.rule_flags & RULE_PLAIN && found.are_dense);
    interest = is_plain ? Interest::none : Interest::name;
    thread.op.begin(schema, arguments, phase_now(thread, found), on_any_thread ? OP_ANY_THREAD : 0,
                    inductor::dispatched_site());
    if (schema.traits & OP_COLLECTIVE) {
        learn_rank();
    }
}

// PyTorch copies a call's results for the callback, and may take the GIL to do so.
void spare_results(const Opened &opened, const at::RecordFunction &record) {
    at::StepCallbacks *callbacks = own_callbacks(record, 0);
    if (!callbacks) {
        return;
    }
    callbacks->needs_outputs_ = opened.op && opened.thread->op.needs_results();
    if (opened.op && interest == Interest::none) {
        interest = Interest::nobody;
    }
}

RARE void begin_region(Opened &opened) {
    opened.region = true;
    host->recorder->region_begin(LAYER_TORCH, "torch.compile", inductor::sees_regions);
    if (!inductor::sees_regions) {
        inductor::report_missed_kernels();
    }
}

void begin_node(Opened &opened, const at::RecordFunction &record) {
    host->recorder->node_begin(record.name(), record.forwardThreadId(), record.seqNr());
    // The sums of its gradients come after the node returns, and belong to it.
    Opened *evaluation = opened.thread->evaluation;
    (evaluation && !evaluation->node ? *evaluation : opened).node = true;
    if (starts_with(record.name(), "CompiledFunctionBackward")) {
        begin_region(opened);
    }
}

void begin_scope(Opened &opened, const at::RecordFunction &record) {
    const char *name = record.name();
    if (record.scope() == at::RecordScope::BACKWARD_FUNCTION) {
        begin_node(opened, record);
    } else if (starts_with(name, "autograd::engine::evaluate_function")) {
        // The engine's threads also run a graph's final callbacks, as DDP's copy from its buckets.
        opened.thread->is_foreign = false;
        opened.evaluation = true;
        opened.accumulates = std::strstr(name, "AccumulateGrad") != nullptr;
        opened.outer_evaluation = std::exchange(opened.thread->evaluation, &opened);
    } else if (starts_with(name, "Optimizer.step#")) {
        opened.optimizer = true;
        host->recorder->optimizer_begin();
    } else if (starts_with(name, "Torch-Compiled Region")) {
        inductor::follow_dynamo(); // a frame that breaks at once has had no fake op
        begin_region(opened);
    } else if (record.scope() == at::RecordScope::FUNCTION) {
        opened.links_first = record.seqNr() >= 0; // a custom autograd.Function
        if (std::strcmp(name, "CompiledFunction") == 0) {
            begin_region(opened);
        }
    }
}

std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction &record) {
    Thread *thread =
        host->recorder->active() && !at::in_parallel_region() ? this_thread() : nullptr;
    if (!thread) {
        return nullptr;
    }
    std::unique_ptr<Opened> opened;
    try {
        // A user scope begins inside the operator that Python calls to open it.
        bool is_user_scope = record.scope() == at::RecordScope::USER_SCOPE;
        if ((thread->muted && !is_user_scope) || inductor::running.kernel.is_running()) {
            return nullptr;
        }
        const Schema *schema =
            record.scope() == at::RecordScope::FUNCTION ? thread->schemas.find(record) : nullptr;
        if (thread->op.schema) {
            if (schema) {
                thread->op.see_inside(*schema);
            }
            return nullptr;
        }
        opened = std::make_unique<Opened>();
        opened->thread = thread;
        opened->first_node = at::sequence_number::peek();
        opened->exceptions = std::uncaught_exceptions();
        if (!schema) {
            begin_scope(*opened, record);
        } else if (Values inputs = record.inputs(); inputs.size() >= schema->arguments.size()) {
            // A boxed call shows the whole of its caller's stack.
            begin_call(*opened, *schema, inputs.slice(inputs.size() - schema->arguments.size()));
            spare_results(*opened, record);
        } else {
            report_partial_op();
        }
    } catch (const std::exception &) {
        report_partial_op();
    }
    return opened;
}

void end_op(const Opened &opened, const at::RecordFunction &record) {
    Op &op = opened.thread->op;
    interest = Interest::all;
    bool failed = std::uncaught_exceptions() > opened.exceptions;
    try {
        if (!failed) {
            op.take_results(record.outputs());
        }
        if (op.schema->rule_flags & RULE_PARALLEL) {
            note_parallel_op(op.largest_output);
        }
    } catch (const std::exception &) {
        report_partial_op();
    }
    op.end(failed);
}

// A call owns the grad nodes that were numbered while it ran, but for those of calls inside it.
void link_nodes(const Opened &opened) {
    uint64_t end = at::sequence_number::peek();
    if (!opened.links_all) {
        end = std::min(end, opened.first_node + 1);
    }
    for (uint64_t node = opened.first_node; node < end; node++) {
        host->recorder->node_created(at::RecordFunction::currentThreadId(), node);
    }
}

void on_end(const at::RecordFunction &record, at::ObserverContext *context) {
    const auto *opened = static_cast<const Opened *>(context);
    // An asynchronous record ends on another thread, and has opened nothing.
    if (!opened || opened->thread != this_thread()) {
        return;
    }
    if (opened->op) {
        end_op(*opened, record);
    }
    if (opened->region) {
        host->recorder->region_end();
    }
    if (opened->links_all || opened->links_first) {
        link_nodes(*opened);
    }
    if (opened->api) {
        host->recorder->api_end();
    }
    if (opened->node) {
        host->recorder->node_end();
    }
    if (opened->optimizer) {
        host->recorder->optimizer_end(LAYER_TORCH);
    }
    if (opened->evaluation) {
        opened->thread->evaluation = opened->outer_evaluation;
    }
    if (opened->mutes && --opened->thread->muted == 0) {
        host->recorder->mute_cuda(false);
    }
}

void trace_ops(torch_host &given) {
    at::addGlobalCallback(
        at::RecordFunctionCallback(on_start, on_end)
            .needsInputs(true)
            .needsOutputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION,
                     at::RecordScope::USER_SCOPE}));
    spare_nested_calls(on_start);
    given.package_loaded = inductor::package_loaded;
}

} // namespace
} // namespace opsum

extern "C" __attribute__((visibility("default"))) bool opsum_torch_start(opsum::torch_host *host) {
    opsum::host = host;
    try {
        if (host->recorder->only_steps()) {
            opsum::steps_only::start();
        } else {
            opsum::trace_ops(*host);
        }
    } catch (const std::exception &) {
        return false;
    }
    host->recorder->meta("torch", OPSUM_TORCH_VERSION);
    opsum::offer_workers();
    opsum::offer_names();
    return true;
}
