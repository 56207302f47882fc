// A spec, from its YAML to its artifact.
#include <string.h>

#include "gen/family/family.h"
#include "gen/spec.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/made.h"

// A spec that names a file or a server is parsed, and no more.
static bool is_self_contained(const Spec *spec) {
  const DocNode *root = spec->source->root;
  return strcmp(spec->family->name, "import") != 0 && !document_get(root, "repository") &&
         !document_get(root, "folder");
}

Error *fuzz_spec(Arena *arena, Bytes input) {
  const Spec *spec;
  Error *err = spec_parse(arena, "model.yaml", input, &spec);
  if (err || !is_self_contained(spec)) return err;
  Artifact artifact;
  GenOptions options = {.tank = "/dev/null"};  // No room for scratch files.
  return spec_generate(arena, spec, &options, &artifact) ?: made_check(arena, &artifact);
}
