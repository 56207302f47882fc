// Seeded random numbers (SplitMix64), the same on every machine. Streams are found by name, so
// adding a weight or a case to a spec changes no other.
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t state;
} Random;

// Streams of their own. The parent does not advance.
Random random_named(Random parent, const char *name);
Random random_numbered(Random parent, uint64_t number);

double random_unit(Random *random);                                // From 0, below 1.
int64_t random_between(Random *random, int64_t min, int64_t max);  // Both included.
double random_normal(Random *random);

// Below `count`, where k is about 1 / (k + 1) as likely as 0.
int64_t random_zipf(Random *random, int64_t count);
