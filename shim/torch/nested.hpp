// Spares the calls inside an op the cost of being recorded. They outnumber the ops, and PyTorch
// would copy the arguments and results of each for a callback that wants at most its name.
// The same goes for every call after the last step that is recorded.
#ifndef OPSUM_SHIM_TORCH_NESTED_HPP
#define OPSUM_SHIM_TORCH_NESTED_HPP

#include "shim/support/linkage.hpp"
#include "shim/torch/host.hpp"

#include <ATen/record_function.h>

#include <vector>

namespace opsum {

enum class Interest : char {
    all,
    name,
    none,
    nobody, // nor has any other callback, as far as the open op could tell
};

// In the next call that this thread makes.
inline thread_local Interest interest;

inline at::RecordFunctionCallback::StartCallback own_callback;

// Another callback, such as the profiler's, still gets all that it asked for.
inline auto wanted_callbacks(at::RecordScope scope) {
    using Wanted = decltype(at::getStepCallbacksUnlessEmpty(scope));
    bool is_call = scope == at::RecordScope::FUNCTION;
    Interest own = is_call ? interest : Interest::name;
    Wanted wanted = own == Interest::nobody ? Wanted() : at::getStepCallbacksUnlessEmpty(scope);
    if (!wanted || wanted->callbacks_.size() != 1 || wanted->callbacks_[0].start_ != own_callback) {
        return wanted;
    }
    if (own == Interest::none || (is_call && !host->recorder->active())) {
        wanted.reset();
    } else if (own == Interest::name) {
        wanted->needs_inputs_ = wanted->needs_outputs_ = false;
    }
    return wanted;
}

// The callbacks of a record, if it has no other than opsum's, which may then change its wishes.
// The member is private: where it is out of reach or has another name, the second form applies.
template <typename Record>
auto own_callbacks(const Record &record, int)
    -> decltype(record.step_callbacks_, (at::StepCallbacks *)nullptr) {
    auto &callbacks = const_cast<Record &>(record).step_callbacks_;
    return callbacks.callbacks_.size() == 1 ? &callbacks : nullptr;
}
inline at::StepCallbacks *own_callbacks(const at::RecordFunction &, long) { return nullptr; }

// Only speed depends on whether this works.
inline void spare_nested_calls(at::RecordFunctionCallback::StartCallback callback) {
    own_callback = callback;
    Linkage library(host->library);
    std::vector<void **> slots =
        library.slots_of("_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE");
    library.rewrite([&] {
        for (void **slot : slots) {
            *slot = reinterpret_cast<void *>(wanted_callbacks);
        }
    });
}

} // namespace opsum

#endif
