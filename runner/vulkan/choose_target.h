// Describes a device to the compiler. Flags of the form NAME=VALUE override the defaults, so that
// the kernels meant for one kind of device can be tried, and tested, on another.
#pragma once

#include "runner/compiler/ir/target.h"
#include "runner/vulkan/adapter.h"
#include "tank/formats/json.h"

// ERROR_INPUT for a flag that is unknown, and ERROR_UNSUPPORTED for one that the device cannot
// honour.
MUST_CHECK Error *target_choose(const Adapter *adapter, const char *const *flags, size_t flag_count,
                                CompileTarget *out_target);

// The flags alone decide this, whatever the device. Unknown ones are passed over.
bool flags_ask_for_builtin_math(const char *const *flags, size_t flag_count);

// A new list of all the flags that there are.
json_t *flags_to_json(void);

// For Platform.off_flags.
const char *choices_off_flags(Arena *arena, const Choices *choices);
