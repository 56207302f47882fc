#include "runner/bisect/search.h"

#include <math.h>

enum { MAX_UNCLEAR = 3 };

const char *mark_name(Mark mark) {
  static const char *const names[] = {
      [MARK_UNTESTED] = "untested", [MARK_GOOD] = "good",     [MARK_BAD] = "bad",
      [MARK_OTHER] = "other",       [MARK_BROKEN] = "broken", [MARK_UNCLEAR] = "unclear",
  };
  return names[mark];
}

Search search_create(Arena *arena, Progress *progress, const Build *builds, size_t count) {
  Step *steps = arena_alloc(arena, count, sizeof *steps);
  for (size_t i = 0; i < count; i++) steps[i] = (Step){&builds[i], .ratio = NAN};
  return (Search){arena, progress, steps, count};
}

Error *search_test(Search *search, Step *step, bool must_be_sure) {
  Mark before = step->mark;
  if (before == MARK_UNTESTED)
    *ARENA_PUSH(search->arena, search->tested, search->tested_count) = step;
  Error *err = search->judge(search, step, must_be_sure);
  if (!err && step->mark != before)
    progress_note(search->progress, "%s: %s", step->build->name, mark_name(step->mark));
  return error_wrap(err, "%s", step->build->name);
}

static const char *copy_of(Arena *arena, const char *text) {
  return text ? arena_strdup(arena, text) : NULL;
}

void search_note_result(Search *search, Step *step, const Result *result) {
  const Platform *platform = &result->platform;
  step->status = result->status;
  step->message = copy_of(search->arena, result->message);
  if (!step->platform.device)
    step->platform = (Platform){copy_of(search->arena, platform->device),
                                copy_of(search->arena, platform->driver),
                                copy_of(search->arena, platform->build)};
}

Step *search_first_bad(const Search *search) {
  for (Step *step = search->steps; step < search->steps + search->count; step++)
    if (step->mark == MARK_BAD) return step;
  return NULL;
}

Step *search_last_good(const Search *search) {
  for (Step *step = search_first_bad(search); step && step > search->steps;)
    if ((--step)->mark == MARK_GOOD) return step;
  return NULL;
}

// The middle of the longest stretch of untested builds between the two, or NULL. Broken builds come
// in stretches too, so the neighbour of one would be a poor choice.
static Step *middle_between(Step *good, const Step *bad) {
  Step *middle = NULL;
  ptrdiff_t longest = 0, length = 0;
  for (Step *step = good + 1; step < bad; step++) {
    length = step->mark == MARK_UNTESTED ? length + 1 : 0;
    if (length <= longest) continue;
    longest = length;
    middle = step - length / 2;
  }
  return middle;
}

static Step *oldest_untested(const Search *search, const Step *bad) {
  for (Step *step = search->steps; step < bad; step++)
    if (step->mark == MARK_UNTESTED) return step;
  return NULL;
}

// One failure proves a build bad, but one pass does not prove it good. Only the last good build
// needs the many runs that do: if it fails in them, the search goes on below it.
Error *search_narrow(Search *search) {
  Error *err = NULL;
  for (size_t unclear_count = 0; !err && unclear_count < MAX_UNCLEAR;) {
    Step *bad = search_first_bad(search), *good = search_last_good(search);
    Step *next = good ? middle_between(good, bad) : oldest_untested(search, bad);
    if (!next && (!good || good->is_sure)) break;
    err = search_test(search, next ?: good, !next);
    unclear_count += next && next->mark == MARK_UNCLEAR;
  }
  return err;
}
