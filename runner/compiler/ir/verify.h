// Checks the rules that every pass must keep. A broken one is ERROR_CRASH, and a bug in tank.
#pragma once

#include "runner/compiler/ir/fusion.h"
#include "runner/compiler/ir/kernel.h"

MUST_CHECK Error *program_verify(const Program *program);
MUST_CHECK Error *fusions_verify(const Program *program, Fusions fusions);
MUST_CHECK Error *kernel_verify(const Kernel *kernel);
