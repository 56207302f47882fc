// tank gc: frees space in the store or on a remote.
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "nightly/history/results.h"
#include "store/gc.h"
#include "tank/base/text.h"

static Error *collect(Invocation *call, Retention retention, Sweep *sweep) {
  Error *err;
  if (call->arguments.count) {
    Remote *remote;
    err = remote_open(call->arena, call->arguments.items[0],
                      (RemoteOptions){.progress = call->progress}, &remote);
    return err ? err : remote_gc(remote, call->arena, retention, sweep);
  }
  Store *store;
  err = store_open(call->arena, call->tank, &store);
  return err ? err : store_gc(store, call->arena, retention, call->progress, sweep);
}

static Error *prune_logs(Invocation *call, int64_t keep_days, int64_t *out_count) {
  if (keep_days == KEEP_UNSET) return NULL;
  if (call->arguments.count)
    return error_new(ERROR_INPUT, "--keep-logs is for the store; a remote has no results");
  Results *results = NULL;
  Error *err =
      results_open(call->tank, &results)
          ?: results_prune_logs(results, keep_days, option_given(call, "dry-run"), out_count);
  results_close(results);
  return err;
}

static Error *run(Invocation *call) {
  Retention retention = {KEEP_UNSET, KEEP_UNSET, option_given(call, "dry-run")};
  Sweep sweep = {0};
  int64_t log_days = KEEP_UNSET, log_count = 0;
  Error *err;
  if ((err = option_integer(call, "keep", 0, INT32_MAX, &retention.keep_count))) return err;
  if ((err = option_integer(call, "keep-days", 0, INT32_MAX, &retention.keep_days))) return err;
  if ((err = option_integer(call, "keep-logs", 0, INT32_MAX, &log_days))) return err;
  if ((err = prune_logs(call, log_days, &log_count))) return err;
  if ((err = collect(call, retention, &sweep))) return err;

  json_t *tags = json_in_arena(call->arena, json_array());
  for (size_t i = 0; i < sweep.tag_count; i++)
    json_array_append_new(tags, json_string(sweep.tags[i]));
  if (call->json) {
    output_json(call,
                json_pack("{s:b,s:O,s:I,s:I,s:I}", "dry_run", retention.is_dry_run, "tags_removed",
                          tags, "blobs_removed", (json_int_t)sweep.blob_count, "bytes_removed",
                          (json_int_t)sweep.size_bytes, "logs_removed", (json_int_t)log_count));
    return NULL;
  }
  const char *verb = retention.is_dry_run ? "Would remove" : "Removed";
  if (sweep.tag_count)
    printf("%s %s: %s\n", verb, text_of_count(call->arena, sweep.tag_count, "night"),
           catalog_join(call->arena, tags));
  if (log_days != KEEP_UNSET)
    printf("%s the logs of %s\n", verb, text_of_count(call->arena, (size_t)log_count, "result"));
  printf("%s %s (%s)\n", verb, text_of_count(call->arena, sweep.blob_count, "blob"),
         text_of_size(call->arena, sweep.size_bytes));
  return NULL;
}

const Command gc_command = {
    .name = "gc",
    .arguments = "[REMOTE]",
    .max_arguments = 1,
    .summary = "remove old nights, and the blobs that nothing needs",
    .details =
        "Works on the store, or on a REMOTE that is a folder or a bucket. A night is a tag that\n"
        "starts with a date, as 2026-12-25 does. Names and other tags always stay, and so does\n"
        "every night unless --keep or --keep-days is given. With both, a night stays if either\n"
        "keeps it.",
    .example = "tank gc s3://models/tank --keep 14 --dry-run",
    .options =
        (const Option[]){
            {"keep", "N", "keep the newest N nights"},
            {"keep-days", "DAYS", "keep the nights dated at most this long ago"},
            {"keep-logs", "DAYS", "drop the logs and profiles of results older than this"},
            {"dry-run", NULL, "say what would go, and remove nothing"},
            {0}},
    .run = run,
};
