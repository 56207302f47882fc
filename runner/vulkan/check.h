// `--check kernels`: goes through a case's steps once more, and judges each dispatch.
#pragma once

#include "runner/sequence.h"
#include "runner/vulkan/session.h"

// Sets each step's `kernel_check`. The steps must have their outputs from a normal run.
MUST_CHECK Error *check_steps(VulkanSession *session, const Sequence *sequence);
