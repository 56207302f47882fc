// Several files as one input, in the form that `tail -n +1 FILE...` prints:
//
//     ==> models/model.json <==
//     {...}
//     ==> data/weights/weight_0 <==
//
// So a fuzzer changes the members of an archive, and no checksum stands in its way. An input that
// does not start with such a line is one member, whose path is empty.
#pragma once

#include "tank/artifact/artifact.h"

typedef struct {
  Attachment *members;
  size_t count;
} Bundle;

Bundle bundle_split(Arena *arena, Bytes input);
Bytes bundle_join(Arena *arena, Bundle bundle);

// NULL if there is no such member.
const Bytes *bundle_find(Bundle bundle, const char *path);

// A bundle as a zip archive, in which members of an odd size are deflated. Any other input is
// returned as it is.
Bytes bundle_zip(Arena *arena, Bytes input);
