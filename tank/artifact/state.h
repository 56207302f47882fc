// What a case stores of the tensors that an artifact carries from step to step.
//
// A cache is large and mostly empty, so a case holds only a carried tensor's corner: the part from
// index 0 on each axis that has all its elements but zeros. A corner is an ordinary Tensor, with
// sizes from 0 to the port's, and so the whole tensor is a corner too.
//
// Only the first step has carried inputs, and only the last has goldens for the carried outputs.
// The other steps have empty corners in those places, which mean nothing.
#pragma once

#include "tank/artifact/artifact.h"

enum { MAX_CARRIES = 1024 };

// NULL for a port that is not carried.
const Carry *carry_of_input(const Artifact *artifact, size_t input);
const Carry *carry_of_output(const Artifact *artifact, size_t output);

// Whether the step's golden for that output is compared, if the step has goldens.
bool state_is_compared(const Artifact *artifact, const Case *item, size_t step, size_t output);

// Whether the step's input has a file. A carried one has none after the first step, or if it is
// empty.
bool state_input_is_stored(const Artifact *artifact, const Case *item, size_t step, size_t input);

// Brings a case into the form above, in new arrays. Its carried tensors may be whole, or have NULL
// for `data`, which stands for zeros. Those that mean nothing are not looked at.
// calibrate_artifact does this for each case.
MUST_CHECK Error *state_trim_case(Arena *arena, const Artifact *artifact, Case *item);

// A step's inputs as an ordinary call takes them. The carried ones are made whole from `previous`,
// the outputs of the step before, or from `inputs` themselves if that is NULL.
MUST_CHECK Error *state_whole_inputs(Arena *arena, const Artifact *artifact, const Tensor *inputs,
                                     const Tensor *previous, Tensor **out_inputs);

// ERROR_INPUT unless the carries and the decoder are as tank/artifact/artifact.h says.
MUST_CHECK Error *state_check(const Artifact *artifact);

// constraints_check for each step of a case, whose tokens must also fit a decoder's cache.
MUST_CHECK Error *state_check_inputs(const Artifact *artifact, const Case *item);

// Puts "step 3: " before the message, if the case has steps. NULL passes through.
MUST_CHECK Error *step_wrap(const Case *item, size_t step, Error *err);

// ---- Corners

// ERROR_INPUT unless it has the port's dtype and rank, and is no larger.
MUST_CHECK Error *corner_check(const Tensor *corner, const Port *port);

// The smallest corner of a port that is all zeros.
Tensor corner_of_zeros(const Port *port);

// The smallest corner of `tensor`, as a copy.
MUST_CHECK Error *corner_cut(Arena *arena, const Tensor *tensor, Tensor *out_corner);

// Readies a carried output and its golden for compare_tensors. Each may be whole or a corner. They
// become the part within the golden's corner, or, if `got` is further from zero outside it than the
// tolerance allows, a pair that shows that.
MUST_CHECK Error *corner_align(Arena *arena, Tensor *got, Tensor *golden, Tolerance *tolerance);

// Cuts `corner`, or pads it with zeros, to a shape of its rank. If it has that shape, the result is
// a view of it.
MUST_CHECK Error *corner_resize(Arena *arena, const Tensor *corner, const Shape *shape,
                                Tensor *out_tensor);
