// Times, errors and digests as text, written alike on pages, in reports and in the terminal.
#pragma once

#include "runner/run.h"

// "12.1 ms", "0.042 ms", "13.5 s"; and "3.1e-07". NaN gives "".
const char *text_of_time(Arena *arena, double time_ms);
const char *text_of_error(Arena *arena, double error);

// "12.1 ms", or for a case of steps "12.1 ms for the prompt, 2.30 ms a token".
const char *text_of_times(Arena *arena, const Result *result);

// "0.4%", "31%", and from 10 on "47 times". NaN gives "".
const char *text_of_share(Arena *arena, double share);

// Shortens a digest to its first 12 digits. NULL gives "none".
const char *text_of_fact(Arena *arena, const char *value);
