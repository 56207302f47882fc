#include "runner/fuzz/finding.h"

#include <string.h>

#include "runner/fuzz/cause.h"
#include "runner/symptom.h"
#include "tank/os/file.h"

// An outside compiler's messages tell its faults apart better than their operations do.
static bool explains(const Finding *finding, const Finding *other) {
  if (finding->result.status == STATUS_COMPILE_ERROR && finding->target.backend->is_external)
    return strcmp(finding->cause, other->cause) == 0;
  return cause_explains(finding->cause, other->cause);
}

// MLIR's messages go on to quote the operation, from its first value, with its types and sizes.
static bool have_one_message(Result a, Result b) {
  Arena *arena = arena_create();
  a.message = arena_strndup(arena, a.message, strcspn(a.message, "%"));
  b.message = arena_strndup(arena, b.message, strcspn(b.message, "%"));
  bool are_alike = results_fail_alike(&a, &b);
  arena_destroy(arena);
  return are_alike;
}

// Other messages say too little: all crashes may have the same.
bool finding_list_count_message(FindingList *list, const Result *result) {
  for (size_t i = 0; result->status == STATUS_COMPILE_ERROR && i < list->count; i++) {
    if (!have_one_message(list->items[i].result, *result)) continue;
    list->items[i].model_count++;
    return true;
  }
  return false;
}

bool finding_list_count_cause(FindingList *list, const Finding *failure) {
  for (size_t i = 0; i < list->count; i++) {
    if (!explains(&list->items[i], failure)) continue;
    list->items[i].model_count++;
    json_object_set_new(list->items[i].explained, failure->cause, json_null());
    return true;
  }
  return false;
}

Error *finding_list_add(FindingList *list, Finding finding) {
  finding.model_count = 1;
  finding.explained = json_in_arena(list->arena, json_pack("{sn}", finding.cause));
  FindingList kept = {list->arena};
  Error *err = NULL;
  for (size_t i = 0; i < list->count; i++) {
    const Finding *old = &list->items[i];
    if (old->folder && explains(&finding, old)) {
      finding.model_count += old->model_count;
      json_object_update(finding.explained, old->explained);
      err = error_first(err, directory_remove(old->folder));
    } else {
      *ARENA_PUSH(kept.arena, kept.items, kept.count) = *old;
    }
  }
  *ARENA_PUSH(kept.arena, kept.items, kept.count) = finding;
  *list = kept;
  return err;
}
