#include "tank/artifact/diff.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "tank/artifact/outline.h"
#include "tank/base/map.h"

enum { MAX_QUOTE_LENGTH = 72 };

typedef struct {
  Arena *arena;
  const Artifact *before;
  const Artifact *after;
  Differences found;
} Differ;

// A NULL `detail` says that there is no difference.
static void add(Differ *differ, const char *part, const char *item, const char *detail) {
  if (!detail) return;
  *ARENA_PUSH(differ->arena, differ->found.items, differ->found.count) =
      (Difference){part, item ? arena_strdup(differ->arena, item) : NULL, detail};
}

static bool bytes_are_equal(Bytes a, Bytes b) {
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static size_t count_lines(Bytes bytes) {
  size_t count = 0;
  for (size_t i = 0; i < bytes.size; i++) count += bytes.data[i] == '\n';
  return count;
}

static const char *describe_files(Arena *arena, Bytes a, Bytes b) {
  if (bytes_are_equal(a, b)) return NULL;
  if (memchr(a.data, '\0', a.size) || memchr(b.data, '\0', b.size))
    return arena_printf(arena, "%zu -> %zu bytes", a.size, b.size);
  size_t common = 0;
  while (common < MIN(a.size, b.size) && a.data[common] == b.data[common]) common++;
  return arena_printf(arena, "first at line %zu; %zu -> %zu lines",
                      count_lines((Bytes){a.data, common}) + 1, count_lines(a), count_lines(b));
}

static const char *describe_tensors(Arena *arena, const Tensor *a, const Tensor *b) {
  if (a->dtype != b->dtype || !shape_equal(&a->shape, &b->shape))
    return arena_printf(arena, "%s -> %s", shape_describe(arena, &a->shape, a->dtype),
                        shape_describe(arena, &b->shape, b->dtype));
  size_t size_bytes = tensor_size_bytes(a), element_bytes = dtype_info(a->dtype)->size_bytes;
  if (bytes_are_equal((Bytes){a->data, size_bytes}, (Bytes){b->data, size_bytes})) return NULL;
  size_t count = shape_count(&a->shape), changed = 0, worst = 0;
  double largest = -1;
  for (size_t i = 0; i < count; i++) {
    if (memcmp((const uint8_t *)a->data + i * element_bytes,
               (const uint8_t *)b->data + i * element_bytes, element_bytes) == 0)
      continue;
    changed++;
    double distance = fabs(tensor_f64(a, i) - tensor_f64(b, i));
    if (isnan(distance)) distance = INFINITY;
    if (distance > largest) worst = i;
    largest = fmax(largest, distance);
  }
  return arena_printf(arena, "%zu of %zu elements, most%s%s: %.9g -> %.9g", changed, count,
                      a->shape.rank ? " at " : "", shape_describe_index(arena, &a->shape, worst),
                      tensor_f64(a, worst), tensor_f64(b, worst));
}

static void compare_weights(Differ *differ, const void *before, const void *after) {
  const Weight *a = before, *b = after;
  add(differ, "weights", a->name, describe_tensors(differ->arena, &a->tensor, &b->tensor));
}

static void compare_attachments(Differ *differ, const void *before, const void *after) {
  const Attachment *a = before, *b = after;
  add(differ, "files", a->path, describe_files(differ->arena, a->bytes, b->bytes));
}

static void compare_steps(Differ *differ, const char *name, const Case *a, const Case *b) {
  Arena *arena = differ->arena;
  for (size_t i = 0; i < MIN(differ->before->input_count, differ->after->input_count); i++)
    add(differ, "inputs", arena_printf(arena, "%s/%s", name, differ->after->inputs[i].name),
        describe_tensors(arena, &a->inputs[i], &b->inputs[i]));
  if (!a->goldens != !b->goldens) add(differ, "goldens", name, a->goldens ? "removed" : "added");
  if (!a->goldens || !b->goldens) return;
  for (size_t i = 0; i < MIN(differ->before->output_count, differ->after->output_count); i++) {
    const char *item = arena_printf(arena, "%s/%s", name, differ->after->outputs[i].name);
    add(differ, "goldens", item, describe_tensors(arena, &a->goldens[i], &b->goldens[i]));
    const Tolerance *old = &a->tolerances[i], *new = &b->tolerances[i];
    if (!tolerance_equal(old, new))
      add(differ, "tolerance", item,
          arena_printf(arena, "%s -> %s", tolerance_describe(arena, old),
                       tolerance_describe(arena, new)));
  }
}

static void compare_cases(Differ *differ, const void *before, const void *after) {
  const Case *a = before, *b = after;
  Arena *arena = differ->arena;
  if (a->step_count != b->step_count)
    add(differ, "cases", a->name,
        arena_printf(arena, "%zu -> %zu steps", a->step_count, b->step_count));
  for (size_t i = 0; i < MIN(case_step_count(a), case_step_count(b)); i++)
    compare_steps(differ, b->step_count ? arena_printf(arena, "%s/step %zu", a->name, i) : a->name,
                  case_step(a, i), case_step(b, i));
}

// An array of structs that start with their name.
typedef struct {
  const void *items;
  size_t count;
  size_t item_bytes;
} Named;

#define NAMED(artifact, kind) \
  ((Named){(artifact)->kind##s, (artifact)->kind##_count, sizeof *(artifact)->kind##s})

static const char *const *item_at(Named list, size_t index) {
  return (const char *const *)((const uint8_t *)list.items + index * list.item_bytes);
}

static void compare_named(Differ *differ, const char *part, Named before, Named after,
                          void (*compare)(Differ *, const void *, const void *)) {
  Map positions = {differ->arena};
  for (size_t i = 0; i < before.count; i++) map_entry(&positions, *item_at(before, i))->number = i;
  bool *is_matched = arena_alloc(differ->arena, before.count, sizeof *is_matched);
  size_t last = 0;
  bool is_reordered = false;
  for (size_t i = 0; i < after.count; i++) {
    const MapEntry *position = map_find(&positions, *item_at(after, i));
    if (!position || is_matched[position->number]) {
      add(differ, part, *item_at(after, i), "added");
      continue;
    }
    is_reordered |= position->number < last;
    last = position->number;
    is_matched[last] = true;
    compare(differ, item_at(before, last), item_at(after, i));
  }
  for (size_t i = 0; i < positions.count; i++)
    if (!is_matched[positions.entries[i].number])
      add(differ, part, positions.entries[i].key, "removed");
  if (is_reordered) add(differ, part, NULL, "in another order");
}

static const char *describe_values(Arena *arena, const json_t *a, const json_t *b) {
  if (!a || !b) return a ? "removed" : b ? "added" : NULL;
  if (json_equal(a, b)) return NULL;
  const char *old = json_format(arena, a, JSON_REAL_PRECISION(15)),
             *new = json_format(arena, b, JSON_REAL_PRECISION(15));
  return MAX(strlen(old), strlen(new)) > MAX_QUOTE_LENGTH
             ? "changed"
             : arena_printf(arena, "%s -> %s", old, new);
}

// Objects are compared member by member, with `path` saying where.
static void compare_values(Differ *differ, const char *part, const char *path, json_t *a,
                           json_t *b) {
  if (!json_is_object(a) || !json_is_object(b)) {
    add(differ, part, path, describe_values(differ->arena, a, b));
    return;
  }
  Map keys = {differ->arena};
  const char *key;
  json_t *value;
  json_object_foreach (a, key, value) map_add(&keys, key);
  json_object_foreach (b, key, value) map_add(&keys, key);
  for (size_t i = 0; i < keys.count; i++) {
    key = keys.entries[i].key;
    compare_values(differ, part, path ? arena_printf(differ->arena, "%s.%s", path, key) : key,
                   json_object_get(a, key), json_object_get(b, key));
  }
}

Error *artifact_diff(Arena *arena, const Artifact *before, const Artifact *after,
                     Differences *out_differences) {
  static const char *const signature[] = {"function", "inputs", "outputs", "carries", "decoder"};
  static const char *const facts[] = {"name", "labels", "constraints", "demands", "provenance"};
  json_t *a = NULL, *b = NULL;
  Error *err;
  if ((err = outline_to_json(arena, before, &a)) || (err = outline_to_json(arena, after, &b)))
    return err;

  Differ differ = {arena, before, after};
  add(&differ, "ir", NULL, describe_files(arena, before->ir, after->ir));
  for (size_t i = 0; i < COUNT_OF(signature); i++)
    compare_values(&differ, "signature", signature[i], json_object_get(a, signature[i]),
                   json_object_get(b, signature[i]));
  compare_named(&differ, "weights", NAMED(before, weight), NAMED(after, weight), compare_weights);
  compare_named(&differ, "cases", NAMED(before, case), NAMED(after, case), compare_cases);
  compare_named(&differ, "files", NAMED(before, attachment), NAMED(after, attachment),
                compare_attachments);
  for (size_t i = 0; i < COUNT_OF(facts); i++)
    compare_values(&differ, facts[i], NULL, json_object_get(a, facts[i]),
                   json_object_get(b, facts[i]));
  *out_differences = differ.found;
  return NULL;
}
