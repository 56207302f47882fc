#include "store/ref.h"

#include <fnmatch.h>
#include <string.h>

#include "store/names.h"
#include "store/tag.h"
#include "tank/base/map.h"
#include "tank/base/suggest.h"

Error *ref_parse(Arena *arena, const char *text, Ref *out_ref) {
  bool is_bare_digest = strncmp(text, "sha256:", strlen("sha256:")) == 0;
  size_t length = is_bare_digest ? 0 : strcspn(text, ":@");
  Ref ref = {.text = text, .pattern = length ? arena_strndup(arena, text, length) : "*"};
  ref.is_glob = strpbrk(ref.pattern, "*?[") != NULL;
  Error *err = NULL;
  if (!*text) {
    err = error_new(ERROR_INPUT, "a model's name is empty");
  } else if (is_bare_digest || text[length] == '@') {
    Digest digest;
    if (!(err = digest_parse(is_bare_digest ? text : text + length + 1, &digest)))
      ref.tag = arena_strdup(arena, digest_text(&digest).text);
  } else if (text[length]) {
    err = tag_check(ref.tag = text + length + 1);
  }
  if (!err) *out_ref = ref;
  return err;
}

// A tag, as it was when it was first read.
typedef struct {
  const char *tag;
  Entries entries;
} View;

typedef struct {
  Scope scope;
  Arena *arena;
  Ref *refs;
  size_t ref_count;
  View *views;
  size_t view_count;
  Map seen;  // The name and digest of each entry in `found`.
  Entries found;
} Search;

static Names names_wanted(const Search *search, const char *tag) {
  Names names = {0};
  for (const Ref *ref = search->refs; ref < search->refs + search->ref_count; ref++) {
    if (strcmp(ref->tag, tag) != 0) continue;
    if (ref->is_glob) return (Names){0};
    *ARENA_PUSH(search->arena, names.items, names.count) = ref->pattern;
  }
  return names;
}

static Error *read_tag(const Search *search, const char *tag, Names wanted, Entries *out_entries) {
  Scope scope = search->scope;
  if (scope.names && strcmp(tag, TAG_LATEST) == 0)
    return names_read(scope.names, search->arena, wanted, out_entries);
  Digest root;
  Snapshot snapshot;
  Error *err = remote_pin(scope.remote, tag, &root);
  if (err) return err;
  err = snapshot_read(scope.remote, scope.cache, search->arena, &root, wanted, &snapshot);
  // A missing snapshot is damage if a tag points at it, and otherwise only a wrong digest.
  if (strchr(tag, ':') && snapshot.indexes.count == 1 && blob_fault_is_missing(err)) {
    error_free(err);
    return error_new(ERROR_NOT_FOUND, "%s has no %s", scope.remote->name, tag);
  }
  if (!err) *out_entries = snapshot.entries;
  return error_wrap(err, "%s", scope.remote->name);
}

static Error *find_view(Search *search, const char *tag, Entries *out_entries) {
  for (size_t i = 0; i < search->view_count; i++) {
    if (strcmp(search->views[i].tag, tag) != 0) continue;
    *out_entries = search->views[i].entries;
    return NULL;
  }
  Error *err = read_tag(search, tag, names_wanted(search, tag), out_entries);
  if (!err)
    *ARENA_PUSH(search->arena, search->views, search->view_count) = (View){tag, *out_entries};
  return err;
}

static Error *no_match(const Search *search, const Ref *ref) {
  Entries known = {0};
  error_free(read_tag(search, ref->tag, (Names){0}, &known));
  Suggestion suggestion = {.wanted = ref->pattern};
  for (size_t i = 0; i < known.count; i++) suggestion_offer(&suggestion, known.items[i].name);
  bool is_latest = strcmp(ref->tag, TAG_LATEST) == 0;
  const char *hint = search->scope.names && is_latest && !suggestion.best
                         ? "; `tank gen` or `tank fetch` adds models"
                         : "";
  return suggestion_append(
      &suggestion,
      error_new(ERROR_NOT_FOUND, "no model %s\"%s\" in %s%s%s%s", ref->is_glob ? "matches " : "",
                ref->pattern, search->scope.remote->name, is_latest ? "" : " under ",
                is_latest ? "" : ref->tag, hint));
}

static void add_entry(Search *search, Entry entry, const char *tag) {
  const char *key = arena_printf(search->arena, "%s@%s", entry.name, entry.digest.hex);
  if (!map_add(&search->seen, key)) return;
  entry.tag = strchr(tag, ':') || strcmp(tag, TAG_LATEST) == 0 ? NULL : tag;
  *ARENA_PUSH(search->arena, search->found.items, search->found.count) = entry;
}

static Error *match(Search *search, const Ref *ref) {
  Entries entries = {0};
  Error *err = find_view(search, ref->tag, &entries);
  if (err) return err;
  const Entry *last = ref->is_glob ? NULL : entries_find(entries, ref->pattern);
  if (last) add_entry(search, *last, ref->tag);
  for (size_t i = 0; ref->is_glob && i < entries.count; i++)
    if (fnmatch(ref->pattern, entries.items[i].name, 0) == 0)
      add_entry(search, *(last = &entries.items[i]), ref->tag);
  return last || !ref->text ? NULL : no_match(search, ref);
}

Error *selection_resolve(Scope scope, Arena *arena, Selection selection, Entries *out_entries) {
  Search search = {scope, arena, .seen = {arena}};
  search.ref_count = selection.ref_count ? selection.ref_count : 1;
  search.refs = arena_alloc(arena, search.ref_count, sizeof(Ref));
  search.refs[0] = (Ref){.pattern = "*", .is_glob = true};
  Error *err = NULL;
  for (size_t i = 0; !err && i < search.ref_count; i++) {
    if (selection.ref_count) err = ref_parse(arena, selection.refs[i], &search.refs[i]);
    if (!search.refs[i].tag) search.refs[i].tag = selection.tag ? selection.tag : TAG_LATEST;
  }
  for (size_t i = 0; !err && i < search.ref_count; i++) err = match(&search, &search.refs[i]);
  if (!err) *out_entries = search.found;
  return err;
}
