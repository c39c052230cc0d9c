/* A fake libcupti: callbacks from the fake libcuda, for one subscriber. */
#include "tests/cuda/fake/fake.h"

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata) {
    if (fake_subscriber || fake_has_fault("profiler")) {
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    fake_subscriber = callback;
    *subscriber = (CUpti_SubscriberHandle)&fake_subscriber;
    return userdata ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
    if (subscriber != (CUpti_SubscriberHandle)&fake_subscriber || domain >= CUPTI_CB_DOMAIN_SIZE ||
        (domain == CUPTI_CB_DOMAIN_DRIVER_API && fake_has_fault("no-callbacks"))) {
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
    fake_enabled[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}
