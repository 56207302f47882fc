#include "cli/source.h"

static Error *open_refs(Invocation *call, Words refs, ModelSource *out_source) {
  Arena *arena = call->arena;
  const char *location = option_value(call, "remote");
  ModelSource source = {.progress = call->progress};
  Error *err = store_open(arena, call->tank, &source.store);
  if (err) return err;
  if (location)
    err = catalog_open_remote(call, location, &source.remote)
              ?: remote_list(source.remote, source.store, arena,
                             (Selection){refs.items, refs.count}, &source.entries);
  else
    err = store_resolve(source.store, arena, refs.items, refs.count, &source.entries);
  if (!err) *out_source = source;
  return err;
}

Error *source_open(Invocation *call, ModelSource *out_source) {
  return open_refs(call, call->arguments, out_source);
}

Error *source_load(const ModelSource *source, Arena *arena, Entry *entry, Artifact *out_artifact) {
  Store *store = source->store;
  if (!source->remote) return store_load(store, arena, entry, out_artifact);
  Entries one = {entry, 1};
  Error *err = remote_fetch_entries(source->remote, store, one, FETCH_MISSING);
  if (err || !error_is(err = store_load(store, arena, entry, out_artifact), ERROR_DAMAGED))
    return err;
  progress_note(source->progress, "%s; fetching it again", err->message);
  error_free(err);
  return remote_fetch_entries(source->remote, store, one, FETCH_MISSING_OR_DAMAGED)
             ?: store_load(store, arena, entry, out_artifact);
}

Error *source_load_one(Invocation *call, Artifact *out_artifact) {
  ModelSource source;
  Error *err = open_refs(call, (Words){call->arguments.items, 1}, &source);
  if (err) return err;
  if (source.entries.count != 1)
    return error_new(ERROR_INPUT, "%s is for one model, but %zu were named", call->command->name,
                     source.entries.count);
  return source_load(&source, call->arena, source.entries.items, out_artifact);
}
