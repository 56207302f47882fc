#include "gen/models/random.h"

#include <math.h>

#include "tank/base/portable_math.h"

static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

static uint64_t next(Random *random) {
  uint64_t bits = random->state += GOLDEN_RATIO;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

Random random_numbered(Random parent, uint64_t number) {
  parent.state += number * GOLDEN_RATIO;
  return (Random){next(&parent)};
}

Random random_named(Random parent, const char *name) {
  for (; *name; name++) parent = random_numbered(parent, (unsigned char)*name);
  return parent;
}

double random_unit(Random *random) { return (double)(int64_t)(next(random) >> 11) * 0x1p-53; }

int64_t random_between(Random *random, int64_t min, int64_t max) {
  return min + (int64_t)((unsigned __int128)next(random) * (uint64_t)(max - min + 1) >> 64);
}

// Marsaglia's polar method.
double random_normal(Random *random) {
  for (;;) {
    double x = 2 * random_unit(random) - 1, y = 2 * random_unit(random) - 1, s = x * x + y * y;
    if (s > 0 && s < 1) return x * sqrt(-2 * portable_log(s) / s);
  }
}

int64_t random_zipf(Random *random, int64_t count) {
  int64_t rank = (int64_t)portable_exp(random_unit(random) * portable_log((double)count + 1));
  return (rank < count ? rank : count) - 1;
}
