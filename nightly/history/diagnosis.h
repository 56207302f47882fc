// Compares a result with others, to find what a failure depends on and which kernels caused a
// slowdown.
#pragma once

#include "nightly/history/query.h"

typedef enum {
  FOLLOWS_UNKNOWN,   // No other target shares its device or its compiler.
  FOLLOWS_DEVICE,    // The device or its driver.
  FOLLOWS_COMPILER,  // The back end, with its build and flags.
  FOLLOWS_PAIR,      // Only this compiler and this device together: each passes with another.
  FOLLOWS_ARTIFACT,  // It fails on other devices and with other compilers, and passes nowhere.
} Follows;

// Which of these the failure follows from one target to another, judging by other targets' results
// on the same artifact.
Follows diagnosis_follows(const Trial *failure, Rows peers);

// "device", and a sentence. NULL for FOLLOWS_UNKNOWN.
const char *follows_name(Follows follows);
const char *follows_sentence(Follows follows);

typedef struct {
  const char *name;
  double before_ms;  // 0 for a kernel that is new.
  double after_ms;
} Growth;

typedef struct {
  Growth *items;
  size_t count;
} Growths;

// The few kernels that account for a slowdown, the largest first. None for another kind of change,
// or without a profile on both sides.
Growths diagnosis_growth(Query query, const Change *change);
