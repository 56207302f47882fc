// Specs, the zoo that the binary carries, and the way from a spec to an artifact.
#pragma once

#include "gen/family/family.h"

typedef struct {
  const Spec **items;
  size_t count;
} Specs;

#define LABEL_PREFIX "label:"

// Whether `selector` is the path of a spec.
bool selector_is_spec(const char *selector);

// Each selector is a zoo model's name, a glob of names, "label:<label>", or the path of a .yaml or
// .yml file. None at all selects the default zoo, and "*" the whole. A model is listed once. A
// selector that matches nothing is ERROR_NOT_FOUND.
MUST_CHECK Error *specs_select(Arena *arena, const char *const *selectors, size_t selector_count,
                               Specs *out_specs);

// `path` is for messages, and its folder is where the spec's relative paths start.
MUST_CHECK Error *spec_parse(Arena *arena, const char *path, Bytes text, const Spec **out_spec);

// Makes the whole artifact in `arena`. A download that fails is ERROR_ENVIRONMENT or
// ERROR_TRANSIENT; a fault in the spec is ERROR_INPUT, with file and line.
MUST_CHECK Error *spec_generate(Arena *arena, const Spec *spec, const GenOptions *options,
                                Artifact *out_artifact);

// A digest of the spec, its sources and this build of tank. While it is unchanged, so is the
// artifact. It is quick, uses no network, and means nothing on another machine. False if it cannot
// be known (a source is missing, or follows a branch), and then the model must be generated.
bool spec_fingerprint(const Spec *spec, Digest *out_fingerprint);
