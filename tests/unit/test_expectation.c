#include <fnmatch.h>
#include <stdlib.h>

#include "nightly/job/expectation.h"
#include "nightly/job/shard.h"
#include "tank/base/text.h"
#include "tests/unit/check.h"

static const char *const names[] = {"a", "A", "ab", "a*", "a(b)", "*", "b"};
static const char *const globs[] = {"a",      "A",       "aB",   "a*", "a\\*", "\\*", "\\A",
                                    "a\\(b)", "a?(\\*)", "[ab]", "?",  "!(a)", "b\\"};

#define PICK(seed, choices) ((choices)[(size_t)rand_r(seed) % COUNT_OF(choices)])

static bool matches(const char *glob, const char *name) {
  return !glob || (name && fnmatch(glob, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0);
}

static Expectations random_file(Arena *arena, unsigned *seed) {
  static const char *const keys[] = {"model", "case", "target"};
  Text file = {0};
  for (int count = rand_r(seed) % 40; count--;) {
    text_puts(&file, "- {backend: vulkan, status: crash, reason: why");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
      if (rand_r(seed) % 8) text_printf(&file, ", %s: '%s'", keys[i], PICK(seed, globs));
    text_puts(&file, "}\n");
  }
  Expectations known = {0};
  assert_ok(expectations_parse(arena, "known.yaml", text_finish_bytes(&file, arena), &known));
  return known;
}

static void the_last_entry_that_matches_is_found(void **state) {
  for (unsigned round = 0; round < check_rounds(50, 2000); round++) {
    unsigned seed = round;
    Expectations known = random_file(*state, &seed);
    for (int i = 0; i < 50; i++) {
      Trial trial = {PICK(&seed, names), PICK(&seed, names), .backend = "vulkan"};
      trial.result.case_name = rand_r(&seed) % 8 ? PICK(&seed, names) : NULL;
      const Expectation *last = NULL;
      for (const Expectation *entry = known.items; entry < known.items + known.count; entry++)
        if (matches(entry->model, trial.model) && matches(entry->target, trial.target) &&
            matches(entry->case_name, trial.result.case_name))
          last = entry;
      assert_ptr_equal(expectations_find(known, &trial), last);
    }
  }
}

static void the_last_estimate_that_matches_is_used(void **state) {
  for (unsigned round = 0; round < check_rounds(200, 5000); round++) {
    unsigned seed = round;
    Estimate listed[8] = {{"*", 0}};
    Config config = {.estimates = listed, .estimate_count = COUNT_OF(listed)};
    Entry entry = {.name = PICK(&seed, names)};
    int64_t last = 0;
    for (int i = 1; i < (int)COUNT_OF(listed); i++) {
      listed[i] = (Estimate){PICK(&seed, globs), i};
      if (fnmatch(listed[i].pattern, entry.name, 0) == 0) last = i;
    }
    Estimates estimates = shard_index_estimates(*state, &config);
    assert_int_equal(shard_estimate_ms(&estimates, &entry), 1 + 1000 * last);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(the_last_entry_that_matches_is_found),
      ARENA_TEST(the_last_estimate_that_matches_is_used),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
