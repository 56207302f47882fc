// Simulated series: 3% noise, and on one night in twenty an outlier 1.2 to 3 times as slow.
#include <math.h>
#include <stdlib.h>

#include "nightly/history/shift.h"
#include "tests/unit/check.h"

enum { NIGHTS = 120 };

static double simulate(unsigned short seed[3], double level) {
  double normal = sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
  double outlier = erand48(seed) < 0.05 ? 1.2 * pow(2.5, erand48(seed)) : 1;
  return level * (1 + 0.03 * normal) * outlier;
}

// Looks at the first `count` values as the database does, and moves `level_start` past a shift.
static Shift look(const Metric *metric, const double *values, size_t count, size_t *level_start) {
  size_t skipped = count > SHIFT_WINDOW ? count - SHIFT_WINDOW : 0;
  Nights nights = {values + skipped, count - skipped,
                   *level_start > skipped ? *level_start - skipped : 0};
  Shift shift = shift_find(metric, nights);
  if (shift.found) *level_start = shift.first += skipped;
  return shift;
}

static void false_alarms_are_under_one_in_a_thousand(void **state) {
  unsigned short seed[3] = {1};
  size_t alarms = 0, series_count = check_rounds(400, 20000);
  for (size_t series = 0; series < series_count; series++) {
    double values[NIGHTS];
    for (size_t night = 0, level_start = 0; night < NIGHTS; night++) {
      values[night] = simulate(seed, 10);
      alarms += look(&time_metric, values, night + 1, &level_start).found;
    }
  }
  double rate = 1000.0 * (double)alarms / (double)(series_count * NIGHTS);
  print_message("%.2f false alarms in 1,000 series-nights\n", rate);
  assert_true(rate < 1);
}

// The share of shifts by `ratio`, after 20 to 100 quiet nights, that are found by their third
// night.
static double share_found(double ratio) {
  unsigned short seed[3] = {2};
  size_t found = 0, placed = 0, series_count = check_rounds(1000, 20000);
  for (size_t series = 0; series < series_count; series++) {
    double values[NIGHTS];
    size_t first = 20 + series % 81, level_start = 0;
    for (size_t night = 0; night < first + 3; night++) {
      values[night] = simulate(seed, night < first ? 10 : 10 * ratio);
      Shift shift = look(&time_metric, values, night + 1, &level_start);
      if (!shift.found || night < first || (shift.after > shift.before) != (ratio > 1)) continue;
      found++;
      placed += shift.first == first;
      break;
    }
  }
  print_message(
      "shifts by %.2f: %.1f%% found within three nights, %.1f%% of those on the right night\n",
      ratio, 100.0 * (double)found / (double)series_count, 100.0 * (double)placed / (double)found);
  return (double)found / (double)series_count;
}

static void shifts_of_15_percent_are_found_within_three_nights(void **state) {
  assert_true(share_found(1.15) >= 0.95);
  assert_true(share_found(0.85) >= 0.95);
}

static void an_error_that_repeats_exactly_needs_one_night(void **state) {
  static const double errors[] = {0, 0, 0, 1e-6, 1.5e-6};
  size_t level_start = 0;
  Shift shift = look(&error_metric, errors, 4, &level_start);
  assert_true(shift.found && shift.first == 3 && shift.before == 0 && shift.after == 1e-6);
  assert_false(look(&error_metric, errors, 5, &level_start).found);
}

static void a_quiet_series_shows_smaller_shifts_than_a_noisy_one(void **state) {
  static const double quiet[] = {100, 101, 99, 100, 101, 99, 100, 101, 108, 109, 108};
  static const double noisy[] = {100, 110, 91, 100, 109, 92, 100, 93, 108, 109, 108};
  Shift shift = shift_find(&time_metric, (Nights){quiet, COUNT_OF(quiet)});
  assert_true(shift.found && shift.first == 8 && shift.before == 100 && shift.after == 108);
  assert_false(shift_find(&time_metric, (Nights){noisy, COUNT_OF(noisy)}).found);
  assert_true(shift_compare(&time_metric, (Nights){quiet, 8}, 120).found);
  assert_false(shift_compare(&time_metric, (Nights){noisy, 8}, 120).found);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(false_alarms_are_under_one_in_a_thousand),
      cmocka_unit_test(shifts_of_15_percent_are_found_within_three_nights),
      cmocka_unit_test(an_error_that_repeats_exactly_needs_one_night),
      cmocka_unit_test(a_quiet_series_shows_smaller_shifts_than_a_noisy_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
