#include "shim/support/adapter.h"

#include "core/debug.h"
#include "shim/support/spawn.h"

#include <dlfcn.h>
#include <stdio.h>

void *adapter_load(const char *folder, const char *library, const char *detail, const char *entry,
                   char reason[ADAPTER_REASON_BYTES]) {
    char script[PATH_MAX];
    char answer[PATH_MAX];
    if (!installed_path("opsum/shim/support/build-adapter", script)) {
        snprintf(reason, ADAPTER_REASON_BYTES, "%.900s is missing; install opsum again", script);
        return NULL;
    }
    const char *arguments[] = {"/bin/sh", script, folder, library, detail, NULL};
    if (!spawn_and_ask(arguments, answer, sizeof answer)) {
        snprintf(reason, ADAPTER_REASON_BYTES, "%.1000s",
                 answer[0] ? answer : "/bin/sh could not be run; check the limit on processes");
        return NULL;
    }
    DEBUG_LOG("attach", "the %s adapter for %s is %s", folder, library, answer);
    void *adapter = dlopen(answer, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *symbol = adapter ? dlsym(adapter, entry) : NULL;
    if (!symbol) {
        snprintf(reason, ADAPTER_REASON_BYTES,
                 "its adapter does not load (%.800s); set OPSUM_CXX to a compiler that is no newer "
                 "than the job's C++ library",
                 dlerror());
    }
    return symbol;
}
