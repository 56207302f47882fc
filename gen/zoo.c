// The zoo that the binary carries, and the choice of specs from it and from files.
#include <fnmatch.h>
#include <string.h>

#include "gen/spec.h"
#include "tank/base/embedded.h"
#include "tank/base/suggest.h"
#include "tank/os/file.h"

#define ZOO "tank/zoo/"

static Error *read_zoo(Arena *arena, Specs *zoo) {
  Error *err = NULL;
  for (const Embedded *file = embedded_files; !err && file->path; file++)
    if (strncmp(file->path, ZOO, strlen(ZOO)) == 0)
      err = spec_parse(arena, file->path, bytes_of_string(file->text),
                       ARENA_PUSH(arena, zoo->items, zoo->count));
  return err;
}

static Error *add_spec(Arena *arena, Specs *specs, const Spec *spec) {
  for (size_t i = 0; i < specs->count; i++) {
    const SpecSource *other = specs->items[i]->source;
    if (strcmp(specs->items[i]->name, spec->name) != 0) continue;
    if (strcmp(other->path, spec->source->path) == 0) return NULL;
    return error_new(ERROR_INPUT, "%s and %s are both named \"%s\"", other->path,
                     spec->source->path, spec->name);
  }
  *ARENA_PUSH(arena, specs->items, specs->count) = spec;
  return NULL;
}

static bool has_label(const Spec *spec, const char *label, Suggestion *suggestion) {
  for (size_t i = 0; i < json_array_size(spec->labels); i++) {
    const char *own = json_string_value(json_array_get(spec->labels, i));
    if (strcmp(own, label) == 0) return true;
    suggestion_offer(suggestion, own);
  }
  return false;
}

static Error *select_from_zoo(Arena *arena, const Specs *zoo, const char *selector, Specs *specs) {
  bool by_label = strncmp(selector, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0, matched = false;
  const char *wanted = selector + (by_label ? strlen(LABEL_PREFIX) : 0);
  Suggestion suggestion = {.wanted = wanted};
  for (size_t i = 0; i < zoo->count; i++) {
    const Spec *spec = zoo->items[i];
    if (!by_label) suggestion_offer(&suggestion, spec->name);
    if (by_label ? !has_label(spec, wanted, &suggestion) : fnmatch(wanted, spec->name, 0) != 0)
      continue;
    Error *err = add_spec(arena, specs, spec);
    if (err) return err;
    matched = true;
  }
  if (matched) return NULL;
  return suggestion_append(&suggestion, error_new(ERROR_NOT_FOUND, "no model %s\"%s\" in the zoo",
                                                  by_label ? "with the label " : "", wanted));
}

static Error *select_file(Arena *arena, const char *path, Specs *specs) {
  Bytes text;
  const Spec *spec;
  Error *err;
  if ((err = file_read(arena, path, MAX_DOCUMENT_BYTES, &text)) ||
      (err = spec_parse(arena, path, text, &spec)))
    return err;
  return add_spec(arena, specs, spec);
}

bool selector_is_spec(const char *selector) {
  return path_has_extension(selector, ".yaml") || path_has_extension(selector, ".yml");
}

Error *specs_select(Arena *arena, const char *const *selectors, size_t selector_count,
                    Specs *out_specs) {
  Specs zoo = {0}, specs = {0};
  Error *err = read_zoo(arena, &zoo);
  if (!err && !selector_count) err = select_from_zoo(arena, &zoo, LABEL_PREFIX "default", &specs);
  for (size_t i = 0; !err && i < selector_count; i++) {
    const char *selector = selectors[i];
    err = selector_is_spec(selector) ? select_file(arena, selector, &specs)
                                     : select_from_zoo(arena, &zoo, selector, &specs);
  }
  if (!err) *out_specs = specs;
  return err;
}
