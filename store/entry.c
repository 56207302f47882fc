#include "store/entry.h"

#include <stdlib.h>
#include <string.h>

#include "tank/artifact/outline.h"

Error *tag_check(const char *tag) { return error_wrap(artifact_check_name(tag), "bad tag"); }

static int compare_names(const void *a, const void *b) {
  return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

void entries_sort(Entries entries) {
  if (entries.count) qsort(entries.items, entries.count, sizeof(Entry), compare_names);
}

const Entry *entries_find(Entries entries, const char *name) {
  if (!entries.count) return NULL;
  return bsearch(&(Entry){.name = name}, entries.items, entries.count, sizeof(Entry),
                 compare_names);
}

const Entry *entries_find_repeat(Entries entries) {
  for (size_t i = 1; i < entries.count; i++)
    if (compare_names(&entries.items[i - 1], &entries.items[i]) == 0) return &entries.items[i];
  return NULL;
}
