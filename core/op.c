#include "core/op.h"

const char *phase_name(enum phase phase) {
    static const char *const names[PHASE_COUNT] = {"forward", "backward", "optimizer", "other"};
    return names[phase];
}
