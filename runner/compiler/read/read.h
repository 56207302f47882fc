// Reads a function of linalg on tensors as a Program, for arguments of known shapes.
#pragma once

#include "runner/compiler/ir/program.h"
#include "runner/compiler/read/request.h"

// What a module must have been through before it is read, after expand_module.
#define READ_PASSES \
  "inline{default-pipeline= },convert-elementwise-to-linalg,linalg-generalize-named-ops"

// The program lives in `arena`, and points into the module and the resident arguments.
//
// ERROR_INPUT: the arguments do not fit the function, or break an assertion on their sizes.
// ERROR_COMPILE: an op that cannot be run, which the message names.
MUST_CHECK Error *program_read(Arena *arena, const ReadRequest *request, Program **out_program);
