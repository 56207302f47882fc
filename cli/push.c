// tank push: publishes models, or points a remote's tag back at an earlier snapshot.
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/base/text.h"

static Error *roll_back(Invocation *call, Remote *remote, const char *tag, Entries *entries,
                        Digest *snapshot) {
  if (call->arguments.count > 1)
    return error_new(ERROR_INPUT, "--from moves a whole tag, and takes no REF");
  Error *err = remote_retag(remote, option_value(call, "from"), tag, snapshot);
  if (err) return err;
  return remote_list(remote, NULL, call->arena, (Selection){.tag = digest_text(snapshot).text},
                     entries);
}

static Error *publish(Invocation *call, Remote *remote, const char *tag, Entries *entries,
                      Digest *snapshot) {
  Words words = call->arguments;
  Store *store;
  Error *err;
  if ((err = store_open(call->arena, call->tank, &store))) return err;
  if ((err = store_resolve(store, call->arena, words.items + 1, words.count - 1, entries)))
    return err;
  return remote_push(remote, store, *entries, tag, snapshot);
}

static Error *run(Invocation *call) {
  const char *tag = option_given(call, "tag") ? option_value(call, "tag") : TAG_LATEST;
  Remote *remote;
  Entries entries = {0};
  Digest snapshot = {0};
  Error *err;
  if ((err = catalog_open_remote(call, call->arguments.items[0], &remote))) return err;
  if ((err = (option_given(call, "from") ? roll_back : publish)(call, remote, tag, &entries,
                                                                &snapshot)))
    return err;

  output_json(call, catalog_transfer_to_json(remote, entries));
  output_json(call, json_pack("{ss ss}", "tag", tag, "snapshot", digest_text(&snapshot).text));
  if (call->json) return NULL;
  printf("Published %s on %s (%s moved)\n%s is %s\n",
         text_of_count(call->arena, entries.count, "model"),
         output_safe(call->arena, remote_name(remote)),
         text_of_size(call->arena, remote_traffic(remote).bytes), tag, digest_text(&snapshot).text);
  return NULL;
}

const Command push_command = {
    .name = "push",
    .arguments = "REMOTE [REF]...",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .summary = "publish models on a remote",
    .details =
        "Sends the blobs that the remote lacks, and then moves the tag. The tag keeps the other\n"
        "models that it had. Without REF, all the store's models are pushed.\n\n" REMOTE_HELP
        "\n" REF_HELP,
    .example = "tank push s3://models/tank --tag 2026-12-25",
    .options = (const Option[]){{"tag", "TAG", "the tag to move (default: latest)"},
                                {"from", "TAG",
                                 "roll back: move it to this tag or snapshot digest of the remote"},
                                PLAIN_HTTP_OPTION,
                                {0}},
    .run = run,
};
