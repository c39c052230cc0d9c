/* Notices PyTorch as it loads, and attaches the adapter to it. */
#ifndef OPSUM_SHIM_TORCH_ATTACH_H
#define OPSUM_SHIM_TORCH_ATTACH_H

#include "shim/support/library.h"

void torch_library_loaded(const struct library *library);

#endif
