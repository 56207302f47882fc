// tank rm: forgets names and tags.
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/base/text.h"

static Error *run(Invocation *call) {
  Store *store;
  Entries removed = {0};
  Error *err;
  if ((err = store_open(call->arena, call->tank, &store))) return err;
  if ((err = store_remove(store, call->arena, call->arguments.items[0], &removed))) return err;
  if (call->json)
    output_json(call, json_pack("{s:o}", "artifacts", catalog_entries_to_json(removed)));
  else
    printf("Removed %s (%s); `tank gc` frees the space\n",
           output_safe(call->arena, call->arguments.items[0]),
           text_of_count(call->arena, removed.count, "model"));
  return NULL;
}

const Command rm_command = {
    .name = "rm",
    .arguments = "REF",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "remove models or a tag from the store",
    .details =
        "NAME or a glob removes names, NAME:TAG removes a model from a tag, and :TAG removes the\n"
        "tag. Blobs stay until `tank gc`.",
    .example = "tank rm 'dlrm-*'",
    .run = run,
};
