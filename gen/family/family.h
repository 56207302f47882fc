// A family is a kind of model, of which a spec describes one. gen/spec.c has the table of them.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/base/digest.h"
#include "tank/base/progress.h"
#include "tank/formats/document.h"

typedef struct Family Family;
typedef struct SpecSource SpecSource;

typedef struct {
  const char *name;
  const char *description;
  json_t *labels;  // An array of strings. The default zoo's models have "default".
  const Family *family;
  const SpecSource *source;
} Spec;

typedef struct {
  const char *tank;  // The store's folder. Large weights are made in scratch files there.
  Progress *progress;
  const char *checkpoint;  // Optional: a folder to read in place of the spec's checkpoint.
} GenOptions;

struct SpecSource {
  const char *path;
  Bytes text;
  const DocNode *root;
};

struct Family {
  const char *name;

  // Beside the keys that every spec has, which gen/spec.c lists.
  // Each list ends with NULL, as KEYS makes it.
  const char *const *required_keys;
  const char *const *optional_keys;

  // Fills in an artifact that has its name, labels, demands and an empty provenance.
  MUST_CHECK Error *(*generate)(Arena *arena, const Spec *spec, const GenOptions *options,
                                Artifact *artifact);

  // For a family that reads more than the spec: adds what stands for that, or returns false.
  bool (*fingerprint)(const Spec *spec, Hasher *hasher);

  // Left out of the provenance. An artifact depends on the files' contents, not on their paths.
  const char *const *path_keys;
};

// Whether a `tolerance` is the word "fixed", which asks for each dtype's usual one.
bool spec_tolerance_is_fixed(const DocNode *tolerance);

// Takes the `atol` and `rtol` that one item of a `tolerance` has.
MUST_CHECK Error *spec_read_tolerance(const DocNode *item, ToleranceOverride *override);

// A path that the spec names. A relative one starts at the spec's folder.
const char *spec_resolve_path(Arena *arena, const Spec *spec, const char *path);

// Adds the inode, size and change time of a file, or of each file under a folder. False if it is
// missing.
bool fingerprint_path(Hasher *hasher, const char *path);
