// A record's whole way, under the sanitizers: the outbox, a real server, the database and the
// pages.
#include <string.h>
#include <zip.h>

#include "nightly/dashboard/export.h"
#include "nightly/dashboard/server.h"
#include "nightly/history/query.h"
#include "nightly/outbox.h"
#include "nightly/webhook.h"
#include "tank/formats/gzip.h"
#include "tank/os/file.h"
#include "tests/unit/check.h"

static Record make_record(Arena *arena, int night, Status status) {
  Trial *trial = arena_alloc(arena, 1, sizeof *trial);
  *trial = (Trial){
      .model = "m",
      .target = "t",
      .outcome = status == STATUS_PASS ? OUTCOME_PASS : OUTCOME_FAILURE,
      .result = {.case_name = "c",
                 .status = status,
                 .message = "<!here> \xFF",
                 .log = "a log",
                 .median_ms = 2,
                 .platform = {.device = "gpu", .driver = arena_printf(arena, "%d", night)}},
      .triage = json_in_arena(
          arena, json_pack("{ss s[{ss}]}", "verdict", "kernel", "kernels", "name", "k")),
      .reproducer = bytes_of_string("five."),
  };
  Execution *execution = &trial->result.execution;
  *ARENA_PUSH(arena, execution->samples_ms, execution->sample_count) = 0.1;
  for (int i = 0; i < 50; i++)
    *ARENA_PUSH(arena, execution->profile, execution->profile_count) =
        (KernelTime){"k", "matmul", 0, i};
  int64_t started_ms = timestamp_now_ms() + night * DAY_MS;
  return (Record){
      arena_printf(arena, "night %d", night), .shard_count = 1, .started_ms = started_ms,
      .finished_ms = started_ms + 1,          .trials = trial,  .trial_count = 1};
}

static void a_trial_survives_the_file_and_the_database(void **state) {
  Arena *arena = *state;
  Record record = make_record(arena, 0, STATUS_CRASH), decoded;
  record.trials->result.log =
      memset(arena_alloc(arena, MAX_LOG_BYTES * 2 + 1, 1), 'x', MAX_LOG_BYTES * 2);
  Bytes bytes;
  assert_ok(record_encode(arena, &record, &bytes));
  assert_ok(record_decode(arena, "r", bytes, &decoded));
  assert_int_equal(decoded.started_ms, record.started_ms);
  assert_non_null(strstr(decoded.trials->result.log, "bytes left out"));

  Query query = {.arena = arena};
  Changes changes;
  assert_ok(results_open(check_folder(arena), &query.results));
  assert_ok(results_add(query.results, &decoded, arena, &changes));
  const Row *row = query_row(query, changes.items->result_after, ROWS_FULL);
  assert_true(json_equal(json_in_arena(arena, fields_to_json(trial_fields, &row->trial)),
                         json_in_arena(arena, fields_to_json(trial_fields, record.trials))));

  bool is_new = true;
  assert_ok(results_is_new_failure(query.results, NULL, record.trials, &is_new));
  assert_false(is_new);
  assert_ok(results_is_new_failure(query.results, NULL,
                                   make_record(arena, 0, STATUS_TIMEOUT).trials, &is_new));
  assert_true(is_new);
  results_close(query.results);
}

static void a_damaged_record_is_read_or_refused(void **state) {
  Record record = make_record(*state, 0, STATUS_CRASH);
  record.trials->result.execution.profile_count = 1;
  Bytes bytes;
  assert_ok(record_encode(*state, &record, &bytes));
  assert_error(gzip_expand(*state, bytes, 100, &bytes), ERROR_INPUT, "expands past the limit");
  assert_ok(gzip_expand(*state, bytes, MAX_RECORD_BYTES, &bytes));
  for (size_t i = 0; i < bytes.size; i++) {
    uint8_t *copy = arena_copy(*state, bytes.data, bytes.size, 1);
    copy[i] = (uint8_t)"9-=x"[i % 4];
    Error *err = record_decode(*state, "r", (Bytes){copy, bytes.size}, &record);
    assert_true(!err || err->code == ERROR_INPUT);
    error_free(err);
  }
}

static void a_record_waits_until_the_server_takes_it(void **state) {
  Arena *arena = *state;
  ServerOptions options = {check_folder(arena), "127.0.0.1:0", "secret"};
  Server *server = NULL;
  assert_ok(server_start(&options, &server));
  Outbox outbox = {check_folder(arena), server_url(server), "wrong"};
  Record good = make_record(arena, -1, STATUS_PASS), bad = make_record(arena, 0, STATUS_CRASH),
         clash = good;
  Changes changes = {0};
  assert_error(outbox_send(arena, &outbox, &good, &changes), ERROR_ENVIRONMENT,
               "records are kept in");

  outbox.token = options.token;
  assert_ok(outbox_send(arena, &outbox, &bad, &changes));
  assert_int_equal(changes.count, 1);
  assert_string_equal(change_describe(arena, changes.items), "pass to crash");
  assert_string_equal(change_describe_differences(arena, changes.items), "driver: -1 to 0");
  const json_t *webhook = webhook_body(arena, &(Report){&bad, changes}, WEBHOOK_JSON, NULL);
  assert_string_equal(json_string_value(json_object_get(webhook, "text")),
                      "tank run night 0: 1 new regression\nbroke: m c on t: pass to crash");
  assert_null(webhook_body(arena, &(Report){&good}, WEBHOOK_JSON, NULL));

  clash.shard_count = 2;
  assert_error(outbox_send(arena, &outbox, &clash, &changes), ERROR_ENVIRONMENT, "/refused/");
  assert_ok(outbox_send(arena, &outbox, &good, &changes));
  server_stop(server);

  const char *site = check_folder(arena);
  assert_ok(report_html(options.tank, site));
  assert_true(file_exists(path_join(arena, site, "compare/night~20-1,night~200.html")));
}

static void a_reproducer_is_a_zip_of_its_folder(void **state) {
  const char *folder = check_folder(*state);
  Trial trial = {0};
  assert_ok(file_write(path_join(*state, folder, "inputs/0.npy"), bytes_of_string("x")));
  assert_ok(trial_attach_reproducer(*state, &trial, folder));
  zip_t *archive = zip_open_from_source(
      zip_source_buffer_create(trial.reproducer.data, trial.reproducer.size, 0, NULL), ZIP_RDONLY,
      NULL);
  assert_int_equal(zip_name_locate(archive, "reproducer/inputs/0.npy", 0), 0);
  zip_discard(archive);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(a_trial_survives_the_file_and_the_database),
      ARENA_TEST(a_damaged_record_is_read_or_refused),
      ARENA_TEST(a_record_waits_until_the_server_takes_it),
      ARENA_TEST(a_reproducer_is_a_zip_of_its_folder),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
