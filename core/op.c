#include "core/op.h"

#include <string.h>

const char *phase_name(enum phase phase) {
    static const char *const names[PHASE_COUNT] = {"forward", "backward", "optimizer", "other"};
    return names[phase];
}

bool op_input_is_unread(const struct operand *input) {
    return strncmp(input->name, UNREAD_PREFIX, strlen(UNREAD_PREFIX)) == 0;
}

bool op_operand_is_part(const struct operand *operand) {
    return strstr(operand->name, "()") != NULL;
}
