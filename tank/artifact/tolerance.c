#include "tank/artifact/tolerance.h"

#include <string.h>

#include "tank/base/text.h"

// Keeps artifact.json small. With more ranges than this, the nearest are joined.
enum { MAX_OPEN_RANGES = 50000 };

Tolerance tolerance_override(const ToleranceOverride *override, Tolerance stored) {
  if (!override_is_given(override)) return stored;
  return (Tolerance){override->has_atol ? override->tolerance.atol : stored.atol,
                     override->has_rtol ? override->tolerance.rtol : stored.rtol,
                     .open = stored.open, .open_range_count = stored.open_range_count,
                     .is_widened = stored.is_widened};
}

Tolerance tolerance_fixed(DType dtype) {
  return (Tolerance){dtype_info(dtype)->tolerance, dtype_info(dtype)->tolerance};
}

bool tolerance_equal(const Tolerance *a, const Tolerance *b) {
  return a->atol == b->atol && a->rtol == b->rtol && a->is_calibrated == b->is_calibrated &&
         a->rms == b->rms && a->sensitivity == b->sensitivity &&
         a->open_range_count == b->open_range_count &&
         (!a->open_range_count ||
          memcmp(a->open, b->open, a->open_range_count * sizeof *a->open) == 0);
}

const char *tolerance_describe(Arena *arena, const Tolerance *tolerance) {
  Text text = {0};
  text_printf(&text, "atol %g, rtol %g", tolerance->atol, tolerance->rtol);
  if (tolerance->is_calibrated)
    text_printf(&text, ", RMS %g, sensitivity %.2g%%", tolerance->rms,
                100 * tolerance->sensitivity);
  if (tolerance->is_widened) text_puts(&text, ", widened for math=builtin");
  if (tolerance->open_range_count)
    text_printf(&text, ", %s not compared",
                text_of_count(arena, tolerance_count_open(tolerance), "element"));
  return text_finish(&text, arena);
}

size_t tolerance_count_open(const Tolerance *tolerance) {
  size_t count = 0;
  for (size_t i = 0; i < tolerance->open_range_count; i++) count += tolerance->open[i].count;
  return count;
}

void tolerance_mark_open(const Tolerance *tolerance, bool *is_open) {
  for (size_t i = 0; i < tolerance->open_range_count; i++)
    memset(is_open + tolerance->open[i].first, true, tolerance->open[i].count);
}

// Ranges that are at most `gap` apart become one. Gives their count, and writes them if asked to.
static size_t find_ranges(const bool *is_open, size_t count, size_t gap, ElementRange *ranges) {
  size_t found = 0, end = 0;
  for (size_t i = 0; i < count; i++) {
    if (!is_open[i]) continue;
    if (!found || i - end > gap) {
      if (ranges) ranges[found].first = i;
      found++;
    }
    end = i + 1;
    if (ranges) ranges[found - 1].count = end - ranges[found - 1].first;
  }
  return found;
}

void tolerance_set_open(Arena *arena, Tolerance *tolerance, const bool *is_open, size_t count) {
  size_t gap = 0;
  while ((tolerance->open_range_count = find_ranges(is_open, count, gap, NULL)) > MAX_OPEN_RANGES)
    gap = 2 * gap + 1;
  ElementRange *ranges = arena_alloc(arena, tolerance->open_range_count, sizeof *ranges);
  find_ranges(is_open, count, gap, ranges);
  tolerance->open = ranges;
}

bool tolerance_add_to_json(const Tolerance *tolerance, json_t *golden) {
  json_t *keys = json_pack("{sf sf}", "atol", tolerance->atol, "rtol", tolerance->rtol);
  if (json_object_update_new(golden, keys) != 0) return false;
  if (tolerance->is_calibrated &&
      json_object_update_new(golden, json_pack("{sf sf}", "rms", tolerance->rms, "sensitivity",
                                               tolerance->sensitivity)) != 0)
    return false;
  if (!tolerance->open_range_count) return true;
  json_t *ranges = json_array();
  for (const ElementRange *range = tolerance->open;
       range < tolerance->open + tolerance->open_range_count; range++)
    json_array_append_new(ranges,
                          json_pack("[II]", (json_int_t)range->first, (json_int_t)range->count));
  return json_object_set_new(golden, "open", ranges) == 0;
}

static Error *parse_open(Arena *arena, json_t *list, size_t element_count, Tolerance *tolerance) {
  if (!json_is_array(list)) return error_new(ERROR_INPUT, "\"open\" must be a list");
  ElementRange *ranges = NULL;
  json_int_t first, count, end = 0;
  for (size_t i = 0; i < json_array_size(list); i++, end = first + count) {
    if (json_unpack(json_array_get(list, i), "[II!]", &first, &count) != 0 || first < end ||
        count < 1 || count > (json_int_t)element_count - first)
      return error_new(ERROR_INPUT,
                       "open[%zu] is not a [first, count] within the golden, after those before it",
                       i);
    *ARENA_PUSH(arena, ranges, tolerance->open_range_count) =
        (ElementRange){(size_t)first, (size_t)count};
  }
  tolerance->open = ranges;
  return NULL;
}

Error *tolerance_parse(Arena *arena, json_t *golden, size_t element_count,
                       Tolerance *out_tolerance) {
  Tolerance parsed = {.is_calibrated = json_object_get(golden, "rms") != NULL};
  json_t *open = json_object_get(golden, "open");
  Error *err = json_take(golden, "{s:F,s:F}", "atol", &parsed.atol, "rtol", &parsed.rtol);
  if (!err && parsed.is_calibrated)
    err = json_take(golden, "{s:F,s:F}", "rms", &parsed.rms, "sensitivity", &parsed.sensitivity);
  if (!err && open) err = parse_open(arena, open, element_count, &parsed);
  if (!err && (parsed.atol < 0 || parsed.rtol < 0 || parsed.rms < 0 || parsed.sensitivity < 0))
    err = error_new(ERROR_INPUT, "a tolerance is negative");
  if (!err) *out_tolerance = parsed;
  return err;
}
