#include "runner/fuzz/flags.h"

#include <string.h>

#include "runner/compiler/schedule/forms.h"
#include "runner/vulkan/backend.h"
#include "tank/interpret/arithmetic.h"

// Of two rows for one key, the later counts. `math=builtin` is left out, since healthy drivers
// exceed their allowance now and then.
static const struct {
  const char *flag;
  uint64_t odds;  // One model in this many gets it.
  bool needs_feature;
} rows[] = {
    {"tiling=gpu", 2},        {"tiling=cpu", 8},
    {"bindings=small", 16},   {"addressing=bindings", 8},
    {"addressing=texels", 8}, {"addressing=pointers", 8, true},
    {"matrices=off", 4},      {"matrices=on", 2, true},
    {"half=off", 4},          {"half=on", 2, true},
    {"dot=off", 4},           {"dot=on", 2, true},
    {"subgroups=off", 4},     {"subgroups=on", 2, true},
};

enum { FORM_ODDS = 3 };

FlagPool flag_pool_create(Arena *arena, const RunRequest *request) {
  if (request->target->backend != &vulkan_backend) return (FlagPool){0};
  FlagPool pool = {arena_alloc(arena, COUNT_OF(rows), sizeof *pool.flags), COUNT_OF(rows)};
  for (size_t i = 0; i < pool.count; i++) {
    Target target = *request->target;
    target.flags = &rows[i].flag;
    target.flag_count = 1;
    Error *err = rows[i].needs_feature
                     ? run_identify(arena, &target, request->timeout_ms, &(Platform){0})
                     : NULL;
    if (!err) pool.flags[i] = rows[i].flag;
    error_free(err);
  }
  return pool;
}

// The hash's high bits are the well-mixed ones.
static uint64_t draw_below(uint64_t key, uint64_t count) {
  return (arithmetic_hash(key) >> 32) % count;
}

// Adds `flag`, in place of any earlier one for its key.
static void add_flag(Arena *arena, const char ***flags, size_t *count, const char *flag) {
  size_t at = 0, key_length = strcspn(flag, "=") + 1;
  while (at < *count && strncmp((*flags)[at], flag, key_length) != 0) at++;
  *(at < *count ? &(*flags)[at] : ARENA_PUSH(arena, *flags, *count)) = flag;
}

Target flag_pool_draw(Arena *arena, FlagPool pool, const Target *target, uint64_t seed,
                      uint64_t number) {
  if (!pool.count) return *target;
  uint64_t key = arithmetic_hash(arithmetic_hash(seed) + number);
  const char **flags = NULL;
  size_t count = 0, form_count = 1;
  for (size_t i = 0; i < pool.count; i++)
    if (pool.flags[i] && draw_below(key + i, rows[i].odds) == 0)
      add_flag(arena, &flags, &count, pool.flags[i]);
  while (forms[form_count]) form_count++;
  size_t form = draw_below(key - 1, FORM_ODDS * form_count);
  if (form < form_count)
    add_flag(arena, &flags, &count, arena_printf(arena, "form=%s", forms[form]->name));
  for (size_t i = 0; i < target->flag_count; i++) add_flag(arena, &flags, &count, target->flags[i]);

  Target drawn = *target;
  drawn.flags = flags;
  drawn.flag_count = count;
  return drawn;
}
