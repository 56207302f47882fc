// Chooses the compiler's Tuning for a device. Flags of the form NAME=VALUE override it, so that
// the kernels meant for one kind of device can be tried, and tested, on another.
#pragma once

#include "runner/compiler/tuning.h"
#include "runner/vulkan/adapter.h"

MUST_CHECK Error *tuning_choose(const Adapter *adapter, const char *const *flags, size_t flag_count,
                                Tuning *out_tuning);
