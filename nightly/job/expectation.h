// Known failures and flakes: docs/expectations.md gives the file's format. Of the entries that
// match a result, the last one applies.
#pragma once

#include "nightly/job/expectation_index.h"
#include "nightly/record.h"
#include "tank/base/digest.h"

typedef struct {
  // Globs, of which NULL matches all. The last three match any part of a name.
  const char *model;
  const char *case_name;
  const char *target;
  const char *backend;
  const char *device;
  const char *driver;
  const char *build;

  // A failure is the known one only if it also matches these. The globs are optional, and match any
  // part of the text.
  const char *message;
  const char *kernel;  // Matches the first wrong kernel. If NULL, any wrong kernel is unexpected.
  bool has_step;
  size_t step;  // The first that fails, in a case of steps.
  bool has_max_error;
  double max_error;  // Of a mismatch. Only infinity admits an error that is not finite.

  unsigned statuses;  // A bit for each Status that is expected.
  const char *status_text;
  const char *reason;
  bool is_flaky;  // It may also pass.
  bool is_skipped;
  size_t line;
} Expectation;

typedef struct {
  Expectation *items;
  size_t count;
  ExpectationIndex index;  // Made by expectations_parse, for expectations_find.
} Expectations;

// Faults are ERROR_INPUT, with file and line.
MUST_CHECK Error *expectations_parse(Arena *arena, const char *name, Bytes text,
                                     Expectations *out_expectations);

// The entry that applies to a trial's model, case, target, back end and platform, or NULL. An entry
// whose message, kernel and step match the result wins over later ones whose do not.
const Expectation *expectations_find(Expectations expectations, const Trial *trial);

// `expectation` may be NULL.
Outcome expectation_judge(const Expectation *expectation, const Result *result);

// How a failure that has the entry's status still differs from the entry, or NULL.
const char *expectation_difference(Arena *arena, const Expectation *expectation,
                                   const Result *result);

// The narrowest entry that this failure will still match on later nights, without names or a
// reason.
Expectation expectation_of_result(Arena *arena, const Result *result);

// ---- Editing a file. Comments, and the entries that stay, are kept as they were written.

typedef struct {
  const char *text;  // The whole new file.
  Expectations removed;
  Expectations added;
} ExpectationEdit;

// Makes the file expect what `record` shows. It removes the entries that all their results
// contradict, and adds one for each result that is then still unexpected, with `reason` or else its
// message.
MUST_CHECK Error *expectations_update(Arena *arena, const char *name, Bytes text,
                                      const Record *record, const char *reason,
                                      ExpectationEdit *out_edit);

// Adds those of `entries` whose patterns the file does not have yet.
MUST_CHECK Error *expectations_extend(Arena *arena, const char *name, Bytes text,
                                      Expectations entries, ExpectationEdit *out_edit);

// The expected failures in SHARK's all_models.csv, for models named as its tank's folders are.
MUST_CHECK Error *expectations_parse_shark(Arena *arena, const char *name, Bytes csv,
                                           Expectations *out_expectations);

// As the file has it: "0.22" or ".inf". NULL if the entry has none.
const char *expectation_max_error_text(Arena *arena, const Expectation *expectation);

// "model: dlrm-*, target: rtx": what an entry matches.
const char *expectation_describe(Arena *arena, const Expectation *expectation);

// The keys that say what an entry matches, ended by a row without a name.
typedef struct {
  const char *name;
  size_t offset;
  bool is_partial;  // Its glob matches any part, and has no groups.
  bool is_symptom;  // It says how a result fails, and not which result is meant.
} ExpectationKey;
extern const ExpectationKey expectation_keys[];

static inline const char **expectation_pattern(const Expectation *expectation,
                                               const ExpectationKey *key) {
  return (const char **)((const char *)expectation + key->offset);
}
