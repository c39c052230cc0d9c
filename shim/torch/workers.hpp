// Lends PyTorch's own OpenMP threads to the digest. They idle between ops, and may still have the
// output in their caches.
#ifndef OPSUM_SHIM_TORCH_WORKERS_HPP
#define OPSUM_SHIM_TORCH_WORKERS_HPP

#include "shim/torch/host.hpp"

#include <ATen/Parallel.h>

#include <atomic>
#include <dlfcn.h>

namespace opsum {

// Starting a pool that the job has not started would hang a child that it forks later. So this is
// only the size that one of this thread's own ops has been seen to use.
inline thread_local int proven_pool_size;

inline void (*gomp_parallel)(void (*task)(void *), void *argument, unsigned count, unsigned flags);

inline void note_parallel_op(int64_t elements) {
    constexpr int64_t grain_size = 32768; // below which PyTorch stays on one thread
    if (elements > 2 * grain_size) {
        proven_pool_size = at::get_num_threads();
    }
}

inline digest_workers lend_workers() {
    bool ready = proven_pool_size > 1 && proven_pool_size == at::get_num_threads() &&
                 !at::in_parallel_region();
    // Always the whole team: libgomp would end the threads that a smaller one leaves out.
    return {ready ? proven_pool_size : 0, [](void (*task)(void *), void *argument, int count) {
                struct Share {
                    void (*task)(void *);
                    void *argument;
                    std::atomic<int> places;
                } share{task, argument, {count}};
                auto take_part = [](void *context) {
                    auto *work = static_cast<Share *>(context);
                    if (work->places-- > 0) {
                        work->task(work->argument);
                    }
                };
                gomp_parallel(take_part, &share, proven_pool_size, 0);
            }};
}

inline void offer_workers() {
    void *library = dlopen(host->library, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = dlsym(RTLD_DEFAULT, "GOMP_parallel");
    if (!symbol && library) {
        symbol = dlsym(library, "GOMP_parallel");
    }
    dlerror();
    if (symbol && AT_PARALLEL_OPENMP) {
        gomp_parallel = reinterpret_cast<decltype(gomp_parallel)>(symbol);
        host->recorder->set_workers(lend_workers);
    }
}

} // namespace opsum

#endif
