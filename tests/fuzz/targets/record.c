// A run record, or a bundle of them. Each is written again, reported, stored and shown.
#include <string.h>

#include "nightly/dashboard/site.h"
#include "nightly/webhook.h"
#include "tank/os/file.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(Arena *arena, const Record *record) {
  Bytes first, second;
  Record again;
  REQUIRE_OK(record_encode(arena, record, &first));
  REQUIRE_OK(record_decode(arena, "copy", first, &again));
  REQUIRE_OK(record_encode(arena, &again, &second));
  REQUIRE(fuzz_same_bytes(first, second));
}

static void check_reports(Arena *arena, const Report *report) {
  fuzz_check_markup(bytes_of_string(report_junit(arena, report)));
  report_markdown(arena, report);
  report_csv(arena, report);
  REQUIRE(json_in_arena(arena, report_json(report)));
  for (WebhookFormat format = 0; webhook_format_names[format]; format++)
    webhook_body(arena, report, format, NULL);
}

// Whatever was stored can be shown.
static void check_pages(const Site *site, Query query, const Record *first, const Record *record) {
  Arena *arena = query.arena;
  const char *run = name_escape(arena, record->run_id);
  const char *model = name_escape(arena, record->trial_count ? record->trials[0].model : "m");
  const char *const paths[] = {
      "index.html",
      "runs.html",
      "metrics",
      "result/1.html",
      "result/2.html",
      "reproducer/2.zip",
      "api/v1/runs",
      "api/v1/changes",
      "api/v1/results/1",
      arena_printf(arena, "run/%s.html", run),
      arena_printf(arena, "compare/%s,%s.html", name_escape(arena, first->run_id), run),
      arena_printf(arena, "model/%s.html", model),
  };
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    Reply reply = site_answer(site, query, &(Request){.path = paths[i]});
    if (reply.status >= 500) fuzz_fail(__FILE__, __LINE__, reply.fault);
    if (strstr(reply.type, "html")) fuzz_check_markup(reply.body);
  }
}

Error *fuzz_record(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  Record *records = arena_alloc(arena, bundle.count, sizeof *records);
  Error *err = NULL;
  for (size_t i = 0; i < bundle.count; i++) {
    if ((err = record_decode(arena, "input", bundle.members[i].bytes, &records[i]))) return err;
    check_round_trip(arena, &records[i]);
  }

  Site site = {0};
  Results *results;
  REQUIRE_OK(directory_make_temporary(arena, &site.tank));
  REQUIRE_OK(results_open(site.tank, &results));
  for (size_t i = 0; !err && i < bundle.count; i++) {
    Report report = {&records[i]};
    if (!(err = results_add(results, &records[i], arena, &report.changes)))
      check_reports(arena, &report);
  }
  if (!error_is(err, ERROR_CONFLICT)) REQUIRE_OK(err);
  check_pages(&site, (Query){results, arena}, &records[0], &records[bundle.count - 1]);
  results_close(results);
  return err;
}
