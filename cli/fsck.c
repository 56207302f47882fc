// tank fsck: checks the whole store, and can mend it from a remote.
#include "store/fsck.h"

#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/base/text.h"

static json_t *fsck_report_to_json(const FsckReport *report) {
  static const char *const kinds[] = {
      [FAULT_DAMAGED] = "damaged", [FAULT_MISSING] = "missing", [FAULT_RECORD] = "unreadable"};
  json_t *faults = json_array();
  for (size_t i = 0; i < report->fault_count; i++) {
    const Fault *fault = &report->faults[i];
    json_array_append_new(
        faults,
        json_pack("{s:s,s:s?,s:o,s:O}", "kind", kinds[fault->kind], "digest",
                  fault->kind == FAULT_RECORD ? NULL : digest_text(&fault->blob.digest).text,
                  "message", json_of_text(fault->message), "needed_by", fault->needed_by));
  }
  return json_pack("{s:I,s:I,s:I,s:o}", "blobs_checked", (json_int_t)report->blob_count,
                   "bytes_checked", (json_int_t)report->size_bytes, "blobs_repaired",
                   (json_int_t)report->repaired_count, "faults", faults);
}

static void print_report(Arena *arena, const FsckReport *report) {
  for (size_t i = 0; i < report->fault_count; i++) {
    const Fault *fault = &report->faults[i];
    printf("%s; needed by %s\n", output_safe(arena, fault->message),
           json_array_size(fault->needed_by) ? catalog_join(arena, fault->needed_by) : "nothing");
  }
  printf("Checked %s (%s): ", text_of_count(arena, report->blob_count, "blob"),
         text_of_size(arena, report->size_bytes));
  if (report->repaired_count) printf("%zu repaired, ", report->repaired_count);
  puts(report->fault_count ? text_of_count(arena, report->fault_count, "fault") : "no faults");
}

static Error *run(Invocation *call) {
  const char *location = option_value(call, "remote");
  Remote *source = NULL;
  Store *store;
  FsckReport report;
  Error *err;
  if (location && (err = catalog_open_remote(call, location, &source))) return err;
  if ((err = store_open(call->arena, call->tank, &store))) return err;
  if ((err = store_fsck(store, call->arena, source, &report))) return err;
  if (call->json)
    output_json(call, fsck_report_to_json(&report));
  else
    print_report(call->arena, &report);
  if (!report.fault_count) return NULL;
  raise_status(call, EXIT_FAILED);
  fflush(stdout);
  progress_note(
      call->progress,
      "To mend the store: %s`tank gen` those models again, or `tank rm` them and `tank gc`.",
      source ? "" : "`tank fsck --remote REMOTE`, ");
  return NULL;
}

const Command fsck_command = {
    .name = "fsck",
    .arguments = "",
    .summary = "find every damaged or missing blob in the store",
    .details =
        "Hashes every blob, and follows every name and tag. The exit status is 1 if a fault "
        "remains.\n\n" REMOTE_HELP,
    .example = "tank fsck --remote s3://models/tank",
    .options =
        (const Option[]){{"remote", "REMOTE", "fetch damaged and missing blobs again from there"},
                         PLAIN_HTTP_OPTION,
                         {0}},
    .run = run,
};
