#include "gen/checkpoint/hub_spec.h"

Error *hub_read_source(Arena *arena, const Spec *spec, HubSource *source) {
  const DocNode *root = spec->source->root, *digests = document_get(root, "digests");
  DocItems pins;
  Error *err;
  if ((err = document_string(document_get(root, "folder"), &source->folder)) ||
      (err = document_string(document_get(root, "repository"), &source->repository)) ||
      (err = document_string(document_get(root, "revision"), &source->revision)) ||
      (err = document_mapping(digests, &pins)))
    return err;
  if (source->folder) source->folder = spec_resolve_path(arena, spec, source->folder);
  json_t *texts = json_in_arena(arena, json_object());
  for (const DocNode *pin = pins.items; pin < pins.items + pins.count; pin++) {
    const char *text;
    Digest digest;
    if ((err = document_string(pin, &text)) ||
        (err = document_wrap(pin, digest_parse(text, &digest))))
      return err;
    json_object_set_new(texts, pin->key, json_string(digest_text(&digest).text));
  }
  source->pins = digests ? texts : NULL;
  return NULL;
}

bool hub_fingerprint(const Spec *spec, Hasher *hasher) {
  Arena *arena = arena_create();
  HubSource source = {0};
  Error *err = hub_read_source(arena, spec, &source);
  bool is_known =
      !err && (source.folder ? fingerprint_path(hasher, source.folder)
                             : !source.repository || hub_is_commit(source.revision ?: ""));
  error_free(err);
  arena_destroy(arena);
  return is_known;
}
