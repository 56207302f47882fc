// Where a run's labels lead on the web. Each URL is http or https, and has only characters that are
// safe in an attribute or a Markdown link. NULL means that there is none.
#pragma once

#include "nightly/change.h"

// For a label that is a URL, a commit, or a range of commits such as "1f0c..9a2e". The run's other
// `labels`, which may be NULL, say which repository a commit is in.
const char *label_url(Arena *arena, const json_t *labels, const char *name, const char *value);

typedef struct {
  const char *before, *after;
  const char *range;  // The comparison of two commits of one repository.
} DifferenceUrls;

// `labels` are the later run's. Only a difference in one of them has URLs.
DifferenceUrls difference_urls(Arena *arena, const json_t *labels, const Difference *difference);
