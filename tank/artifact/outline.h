// artifact.json: an artifact's outline, which is all of it but the IR, the tensors' elements and
// the attachments' bytes.
#pragma once

#include "tank/artifact/artifact.h"

#define OUTLINE_PATH "artifact.json"
enum { MAX_OUTLINE_BYTES = 16 << 20 };

// A model's name is 1 to 100 letters, digits and "._-", and starts with a letter or digit.
bool name_is_valid(const char *name);
MUST_CHECK Error *artifact_check_name(const char *name);

// The document, which the arena owns.
MUST_CHECK Error *outline_to_json(Arena *arena, const Artifact *artifact, json_t **out_json);

// The file. It keeps real numbers to 15 digits.
MUST_CHECK Error *outline_format(Arena *arena, const Artifact *artifact, Bytes *out_bytes);

// Takes untrusted bytes. In the result, tensors have a dtype and a shape but no data.
MUST_CHECK Error *outline_parse(Arena *arena, Bytes bytes, Artifact *out_artifact);
