// Which cases a command runs: those that an artifact stores, or one made of the user's inputs.
#pragma once

#include "cli/command.h"
#include "runner/run.h"

// The case called `name`. Otherwise ERROR_INPUT, which lists those that there are.
MUST_CHECK Error *cases_find(Arena *arena, const Artifact *artifact, const char *name,
                             const Case **out_case);

// Gives `request` the artifact, and the case that --case names, if it was given.
MUST_CHECK Error *cases_choose_named(const Invocation *call, const Artifact *artifact,
                                     RunRequest *request);

// Whether `tank run` was given --input or --text.
bool cases_are_given(const Invocation *call);

// For `tank run`: gives `request` the case that --case names, or the one that the user's inputs
// make, or else all of the artifact's. A bare MLIR file's integer ports take the inputs' signs.
MUST_CHECK Error *cases_choose(const Invocation *call, Artifact *artifact, RunRequest *request);
