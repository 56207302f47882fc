// tank fetch: brings prebuilt models into the store.
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/base/text.h"

static Error *run(Invocation *call) {
  Arena *arena = call->arena;
  Words words = call->arguments;
  Selection selection = {words.items + 1, words.count - 1, option_value(call, "tag")};
  Remote *remote;
  Store *store;
  Entries entries;
  Error *err;
  if ((err = catalog_open_remote(call, words.items[0], &remote))) return err;
  if ((err = store_open(arena, call->tank, &store))) return err;
  if ((err = remote_fetch(remote, store, arena, selection, FETCH_MISSING_OR_DAMAGED, &entries)))
    return err;

  if (call->json)
    output_json(call, catalog_transfer_to_json(remote, entries));
  else
    printf("Fetched %s from %s (%s moved)\n", text_of_count(arena, entries.count, "model"),
           output_safe(arena, remote_name(remote)),
           text_of_size(arena, remote_traffic(remote).bytes));
  return NULL;
}

const Command fetch_command = {
    .name = "fetch",
    .arguments = "REMOTE [REF]...",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .summary = "bring prebuilt models from a remote into the store",
    .details =
        "Downloads the blobs that the store lacks or has damaged, and points each model's name at\n"
        "what was fetched. Without REF, it fetches all that the tag has.\n\n" REMOTE_HELP
        "\n" REF_HELP,
    .example = "tank fetch https://models.example.com/tank 'minilm-*' --tag 2026-12-25",
    .options = (const Option[]){TAG_OPTION, PLAIN_HTTP_OPTION, {0}},
    .run = run,
};
