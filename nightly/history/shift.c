// All the arithmetic is on logarithms, so that noise and shifts are proportions.
#include "nightly/history/shift.h"

#include <math.h>

const Metric time_metric = {.floor = 1e-6, .min_ratio = 1.05};
// The floor is about two f32 ulps at 1. Reordering a sum can change an error by that much.
const Metric error_metric = {.floor = 2.5e-7, .min_ratio = 2, .repeats_exactly = true};

enum { CONFIRMING_NIGHTS = 3, MIN_HISTORY = 3 };

// In standard deviations of the noise.
#define EACH_NIGHT 1.6    // Every confirming night lies this far to one side of the level,
#define MIDDLE_NIGHT 2.6  // the middle one this far,
#define AGREEMENT 3.2     // and the nearest two this close together, as outliers seldom are.
#define OUTLIER 4.0       // Beyond this, one night stands out by itself.

#define UNMEASURED_NOISE 0.05

static double median(const double *values, size_t count) {
  double sorted[SHIFT_WINDOW] = {0};
  for (size_t i = 0; i < count; i++) {
    size_t at = i;
    for (; at > 0 && sorted[at - 1] > values[i]; at--) sorted[at] = sorted[at - 1];
    sorted[at] = values[i];
  }
  return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

// The standard deviation, from the jumps between one night and the next, since a shift affects only
// one of those. Their median says which jumps are outliers; the others then give a steadier figure.
static double noise_of(const double *logs, size_t count) {
  double jumps[SHIFT_WINDOW] = {0}, squares = 0, kept = 0;
  for (size_t i = 1; i < count; i++) jumps[i - 1] = fabs(logs[i] - logs[i - 1]);
  double cut = 3.5 * median(jumps, count - 1);
  for (size_t i = 0; i + 1 < count; i++) {
    if (jumps[i] > cut) continue;
    squares += jumps[i] * jumps[i];
    kept++;
  }
  // A few nights can look quieter than they are.
  double small_sample_factor = 1 + 24 / (kept * kept);
  return sqrt(squares / kept / 2) * small_sample_factor;
}

static void take_logs(const Metric *metric, Nights nights, double *logs) {
  for (size_t i = 0; i < nights.count; i++) logs[i] = log(fmax(nights.values[i], metric->floor));
}

// The distance of the new level from `level`, or 0 if the nights in `recent` do not agree on one.
static double agreed_distance(const double recent[CONFIRMING_NIGHTS], double level, double noise) {
  double distance = median(recent, CONFIRMING_NIGHTS) - level, side = copysign(1, distance);
  double nearest = INFINITY, furthest = 0;
  bool has_outlier = false;
  for (size_t i = 0; i < CONFIRMING_NIGHTS; i++) {
    double offset = side * (recent[i] - level);
    if (offset < -OUTLIER * noise) {
      has_outlier = true;  // An outlier in the opposite direction does not count against the shift.
      continue;
    }
    nearest = fmin(nearest, offset);
    furthest = fmax(furthest, offset);
  }
  double second = has_outlier ? furthest : fabs(distance);
  bool agree = second - nearest <= fmax(AGREEMENT * noise, nearest / 4);
  return nearest > EACH_NIGHT * noise && agree ? distance : 0;
}

Shift shift_find(const Metric *metric, Nights nights) {
  double logs[SHIFT_WINDOW];
  if (nights.count <= MIN_HISTORY) return (Shift){0};
  take_logs(metric, nights, logs);
  bool is_exact = metric->repeats_exactly && noise_of(logs, nights.count - 1) == 0;
  size_t needed = is_exact ? 1 : CONFIRMING_NIGHTS;
  if (nights.count < nights.level_start + 2 * needed) return (Shift){0};

  size_t first = nights.count - needed;
  double noise = is_exact ? 0 : noise_of(logs, first);
  size_t level_count = first - nights.level_start;
  double level = median(logs + nights.level_start, level_count);
  double spread = noise * sqrt(1 + 1.5 / (double)level_count);  // The level is uncertain too.
  double distance = is_exact ? logs[first] - level : agreed_distance(logs + first, level, spread);
  double resolution = fmax(MIDDLE_NIGHT * spread, log(metric->min_ratio));
  if (fabs(distance) <= resolution) return (Shift){0};

  Shift shift = {
      .found = true,
      .before = median(nights.values + nights.level_start, level_count),
      .after = median(nights.values + first, needed),
      .resolution = exp(resolution),
  };
  // Finds where the shift began: skips a first night that is an outlier in the opposite direction,
  // and then goes back over earlier nights that were already at the new level.
  first += (logs[first] - level) * distance < 0;
  while (first > nights.level_start + 1 &&
         fabs(logs[first - 1] - level - distance) < fabs(distance) / 2)
    first--;
  shift.first = first;
  return shift;
}

Shift shift_compare(const Metric *metric, Nights nights, double value) {
  double logs[SHIFT_WINDOW];
  take_logs(metric, nights, logs);
  double noise = nights.count > MIN_HISTORY ? noise_of(logs, nights.count) : UNMEASURED_NOISE;
  double resolution = fmax(OUTLIER * noise, log(metric->min_ratio));
  double level = present_level(nights);
  double distance = log(fmax(value, metric->floor) / fmax(level, metric->floor));
  return (Shift){.found = fabs(distance) > resolution,
                 .before = level,
                 .after = value,
                 .resolution = exp(resolution)};
}

double present_level(Nights nights) {
  return median(nights.values + nights.level_start, nights.count - nights.level_start);
}
