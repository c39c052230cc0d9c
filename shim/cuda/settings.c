#include "shim/cuda/settings.h"

#include "core/error.h"
#include "shim/layer.h"
#include "shim/support/environment.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_NUMBER = 1 << 30 };

struct cuda_settings cuda_settings;

static const char *complaints[3];
static int complaint_count;

static int read_number(const char *variable, int fallback, const char *complaint) {
    const char *text = environment_get(variable);
    if (!text) {
        return fallback;
    }
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > LARGEST_NUMBER) {
        complaints[complaint_count++] = complaint;
        return fallback;
    }
    return (int)number;
}

static enum launch_mode read_launch_mode(void) {
    static const char *const names[] = {"callback", "helper", "off"};
    const char *text = environment_get(LAUNCHES_VARIABLE);
    for (int mode = 0; mode <= LAUNCHES_OFF; mode++) {
        if (!text || strcmp(text, names[mode]) == 0) {
            return (enum launch_mode)mode;
        }
    }
    complaints[complaint_count++] = LAUNCHES_VARIABLE " is ignored; use callback, helper or off";
    return LAUNCHES_CALLBACK;
}

void cuda_settings_read(void) {
    cuda_settings.launches = read_launch_mode();
    int64_t mebibytes = read_number(HASH_LIMIT_VARIABLE, 1024,
                                    HASH_LIMIT_VARIABLE " is ignored; give a whole number of MiB");
    cuda_settings.hash_limit = mebibytes << 20;
    cuda_settings.patience_s = read_number(
        PATIENCE_VARIABLE, 0, PATIENCE_VARIABLE " is ignored; give a whole number of seconds");
}

void cuda_settings_report(void) {
    for (int i = 0; i < complaint_count; i++) {
        print_error("%s", complaints[i]);
        recorder.notice(NOTICE_INFO, complaints[i]);
    }
}
