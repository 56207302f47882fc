// A family is a kind of model, of which a spec describes one. gen/spec.c has the table of them.
#pragma once

#include "gen/spec.h"
#include "tank/formats/document.h"

struct SpecSource {
  const char *path;
  Bytes text;
  const DocNode *root;
};

struct Family {
  const char *name;

  // Beside those of every spec: name, family, description, labels, demands and constant_outputs.
  // Each list ends with NULL, as KEYS makes it.
  const char *const *required_keys;
  const char *const *optional_keys;

  // Fills in an artifact that has its name, labels, demands and an empty provenance.
  MUST_CHECK Error *(*generate)(Arena *arena, const Spec *spec, const Workshop *workshop,
                                Artifact *artifact);

  // For a family that reads more than the spec: adds what stands for that, or returns false.
  bool (*fingerprint)(const Spec *spec, Hasher *hasher);

  // Left out of the provenance. What files held is part of an artifact, and where they lay is not.
  const char *const *path_keys;
};

// Whether a `tolerance` is the word "fixed", which asks for each dtype's usual one.
bool spec_tolerance_is_fixed(const DocNode *tolerance);

// Takes the `atol` and `rtol` that one item of a `tolerance` has.
MUST_CHECK Error *spec_read_tolerance(const DocNode *item, ToleranceOverride *override);

// A path that the spec names. A relative one starts at the spec's folder.
const char *spec_resolve_path(Arena *arena, const Spec *spec, const char *path);

// Adds the identity, size and time of a file, or of each file under a folder. False if it is
// missing.
bool fingerprint_path(Hasher *hasher, const char *path);
