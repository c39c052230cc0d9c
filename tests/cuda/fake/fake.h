/* A fake libcuda that is strict where a real one would let a fault slip by.
 *
 * A thread plays the device. It runs queued work late, and takes the newest that the streams allow,
 * so a missing dependency shows. Device memory starts as junk, and faults unless work is running.
 * Kernels are their bodies, run on the host. FAKE_CUDA_FAULTS lists what should go wrong. */
#ifndef OPSUM_TESTS_CUDA_FAKE_FAKE_H
#define OPSUM_TESTS_CUDA_FAKE_FAKE_H

#include <cupti.h>
#include <stdbool.h>

struct CUctx_st {
    CUdevice device;
    unsigned long long id;
    int holders;
};

bool fake_has_fault(const char *fault);
CUcontext fake_context(void);

/* Queues `run` on a copy of `payload`, or adds it to the graph that the stream captures. */
CUresult fake_enqueue(CUstream stream, void (*run)(const void *payload), const void *payload,
                      size_t size);
/* Waits for all streams. */
void fake_settle(void);
/* For a call that is not allowed while a graph is captured, and then spoils the capture. */
CUresult fake_unsafe_call(void);
void fake_open_memory(bool open);

/* libcupti sets these. */
extern CUpti_CallbackFunc fake_subscriber;
extern bool fake_enabled[CUPTI_CB_DOMAIN_SIZE][CUPTI_DRIVER_TRACE_CBID_SIZE];

struct report {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t correlation;
};

void fake_enter(struct report *report);
CUresult fake_leave(struct report *report, CUresult result);
void fake_report_resource(CUpti_CallbackId id, CUcontext context, CUstream stream);
/* CUDA_ERROR_NOT_PERMITTED inside a callback, if that fault is asked for. */
CUresult fake_permission(void);

/* The body of a driver function that CUPTI sees. The rest is its parameters. */
#define REPORTED(name, symbol, work, ...)                                                          \
    name##_params parameters = {__VA_ARGS__};                                                      \
    struct report report = {                                                                       \
        .id = CUPTI_DRIVER_TRACE_CBID_##name,                                                      \
        .data = {.functionName = #name, .functionParams = &parameters, .symbolName = (symbol)}};   \
    fake_enter(&report);                                                                           \
    return fake_leave(&report, work)

#endif
