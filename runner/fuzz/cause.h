// Compares the causes that triage names, such as "mismatch in linalg.generic(math.tanh) f32".
#pragma once

#include <stdbool.h>

// Whether the fault behind `cause` would explain `other` too: they have one status, and `other` has
// each operation of `cause`, and each of its types but f32 and i32. So a wrong tanh in f32 explains
// a wrong GELU in f16 that calls it, but a wrong tanh in f16 explains nothing in f32.
bool cause_explains(const char *cause, const char *other);
