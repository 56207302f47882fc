// Reads a function of linalg on tensors as a Program, for arguments of known shapes.
#pragma once

#include "runner/compiler/ir/program.h"
#include "runner/compiler/read/request.h"

// The module must have been through expand_module and then module_generalize.
// The program lives in `arena`, and points into the module and the resident arguments.
//
// ERROR_INPUT: the arguments do not fit the function, or break an assertion on their sizes.
// ERROR_COMPILE: an op that cannot be run, which the message names.
MUST_CHECK Error *program_read(Arena *arena, const ReadRequest *request, Program **out_program);
