// The shim's side, as the adapter sees it. The adapter is one translation unit, adapter.cpp.
#ifndef OPSUM_SHIM_TORCH_HOST_HPP
#define OPSUM_SHIM_TORCH_HOST_HPP

#include "core/hints.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In a namespace, because names such as `tensor` and `dtype` are PyTorch's too.
namespace opsum {

extern "C" {
#include "shim/torch/entry.h"
}

inline const torch_host *host;

} // namespace opsum

#endif
