#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "tank/os/file.h"
#include "tank/os/process.h"
#include "tests/unit/check.h"

#define SHELL(script) ((const char *const[]){"sh", "-c", script, NULL})

static Error *reply(Channel *channel, const char *text) {
  Bytes bytes = bytes_of_string(text);
  return channel_send(channel, &bytes, 1);
}

static Error *talk_then_fail(void *context, Channel *channel) {
  printf("one");
  assert_ok(reply(channel, "1"));
  fprintf(stderr, "two");
  assert_ok(reply(channel, ""));
  return error_new(ERROR_UNSUPPORTED, "no %s", (const char *)context);
}

static void each_reply_comes_with_its_own_log(void **state) {
  Process *process = NULL;
  ProcessReport report;
  assert_ok(process_start(NULL, talk_then_fail, "f64", &process));
  assert_ok(process_receive(process, *state, &report));
  assert_string_equal(report.log, "one");
  assert_memory_equal(report.reply.data, "1", 1);
  assert_ok(process_receive(process, *state, &report));
  assert_string_equal(report.log, "two");
  assert_true(report.reply.data && report.reply.size == 0);
  assert_error(process_receive(process, *state, &report), ERROR_UNSUPPORTED, "no f64");
  process_close(process);
}

enum { LARGE_BYTES = 48 << 20 };

static Error *reply_at_length(void *context, Channel *channel) {
  Bytes bytes = {memset(memory_alloc(LARGE_BYTES, 1), 7, LARGE_BYTES), LARGE_BYTES};
  return channel_send(channel, &bytes, 1);
}

static void a_large_reply_arrives_whole_and_shows_in_the_peak(void **state) {
  ProcessReport report;
  assert_ok(process_call(*state, NULL, reply_at_length, NULL, &report));
  assert_int_equal(report.reply.size, LARGE_BYTES);
  assert_int_equal(report.reply.data[LARGE_BYTES - 1], 7);
  assert_true(report.peak_bytes > LARGE_BYTES);
}

static Error *crash(void *context, Channel *channel) {
  printf("last words");
  raise(SIGSEGV);
  return NULL;
}

static Error *leave_early(void *context, Channel *channel) { _exit(0); }

static void only_a_return_is_success(void **state) {
  ProcessReport report;
  assert_error(process_call(*state, NULL, crash, NULL, &report), ERROR_CRASH, "Segmentation");
  assert_string_equal(report.log, "last words");
  assert_error(process_call(*state, NULL, leave_early, NULL, NULL), ERROR_CRASH, "status 0 before");
}

static Error *write_to(void *place, Channel *channel) {
  *(volatile char *)place = 1;
  return NULL;
}

static Error *call_abort(void *context, Channel *channel) { abort(); }

static Error *overflow_the_stack(void *size_bytes, Channel *channel) {
  volatile char room[*(size_t *)size_bytes];
  for (size_t i = sizeof room; i > 0; i -= 1024) room[i - 1] = 0;
  return NULL;
}

static Error *have_zlib_write_to(void *place, Channel *channel) {
  uncompress(NULL, place, NULL, 0);
  return NULL;
}

static Error *receive_a_signal(void *context, Channel *channel) {
  if (fork() == 0) kill(getppid(), SIGSEGV);
  pause();
  return NULL;
}

static void a_crash_says_whose_code_it_was_in(void **state) {
  static const uLongf read_only = 1;
  const char *own = "in tank's own code";
  ProcessReport report;
  assert_error(process_call(*state, NULL, write_to, (void *)&read_only, &report), ERROR_CRASH, own);
  assert_true(report.is_own_crash);
  assert_error(process_call(*state, NULL, call_abort, NULL, NULL), ERROR_CRASH, own);
  assert_error(process_call(*state, NULL, overflow_the_stack, &(size_t){1 << 30}, NULL),
               ERROR_CRASH, own);
  assert_error(process_call(*state, NULL, have_zlib_write_to, (void *)&read_only, &report),
               ERROR_CRASH, "(Segmentation fault) in libz.so");
  assert_false(report.is_own_crash);
  assert_error(process_call(*state, NULL, receive_a_signal, NULL, &report), ERROR_CRASH,
               "Segmentation");
  assert_false(report.is_own_crash);
}

static void a_program_gets_its_words_and_environment_as_they_are(void **state) {
  ProcessOptions options = {.environment = (const char *const[]){"TANK_WORD=a b", NULL}};
  const char *const argv[] = {"sh", "-c", "cat; echo \"$TANK_WORD $0\"; exit 4", "$(x); *", NULL};
  ProcessReport report;
  assert_error(process_run(*state, &options, argv, &report), ERROR_CRASH, "sh: exited with status");
  assert_string_equal(report.log, "a b $(x); *\n");
  assert_int_equal(report.exit_status, 4);
  assert_ok(process_run(*state, NULL, SHELL("true"), NULL));
  assert_error(process_run(*state, NULL, (const char *const[]){"tank-no-such", NULL}, NULL),
               ERROR_ENVIRONMENT, "tank-no-such: cannot be run");
  assert_non_null(process_find_program(*state, "sh"));
  assert_null(process_find_program(*state, "tank-no-such"));
}

static void a_long_log_keeps_both_ends(void **state) {
  ProcessReport report;
  assert_ok(process_run(*state, NULL, SHELL("echo first; head -c 5000000 /dev/zero; echo last"),
                        &report));
  size_t size = strlen(report.log);
  assert_in_range(size, 500000, 800000);
  assert_memory_equal(report.log, "first", 5);
  assert_string_equal(report.log + size - 5, "last\n");
  assert_non_null(strstr(report.log, "MB left out]"));
}

static void a_child_that_never_stops_printing_is_stopped(void **state) {
  ProcessOptions options = {.timeout_ms = 50};
  assert_error(process_run(*state, &options, SHELL("yes"), NULL), ERROR_TIMEOUT, "limit of 0.05 s");
}

// The grandchild keeps the descriptors that it inherits open for as long as it lives.
static Error *start_a_sleeper(void *context, Channel *channel) {
  if (fork() != 0) assert_ok(reply(channel, getenv("TMPDIR")));
  pause();
  return NULL;
}

static Error *start_a_parent_of_sleepers(void *context, Channel *channel) {
  Process *process = NULL;
  ProcessReport report;
  assert_ok(process_start(&(ProcessOptions){.has_scratch = true}, start_a_sleeper, NULL, &process));
  assert_ok(process_receive(process, context, &report));
  assert_ok(channel_send(channel, &report.reply, 1));
  pause();
  return NULL;
}

// Closing kills only the first group. The second goes because its watchdog sees its parent die.
static void descendants_and_scratch_folders_do_not_outlive_a_kill(void **state) {
  int inherited[2];
  assert_int_equal(pipe(inherited), 0);
  Process *process = NULL;
  ProcessReport report;
  assert_ok(process_start(NULL, start_a_parent_of_sleepers, *state, &process));
  assert_ok(process_receive(process, *state, &report));
  const char *scratch = (const char *)report.reply.data;
  assert_true(directory_exists(scratch));
  process_close(process);

  char byte;
  close(inherited[1]);
  assert_int_equal(read(inherited[0], &byte, 1), 0);
  close(inherited[0]);
  while (directory_exists(scratch)) usleep(1000);
}

static void the_child_that_ended_is_found_among_others(void **state) {
  Process *processes[3] = {0};
  ProcessReport report;
  ProcessOptions options = {.has_scratch = true};
  assert_ok(process_start(&options, start_a_sleeper, NULL, &processes[0]));
  assert_ok(process_receive(processes[0], *state, &report));
  assert_ok(process_start(NULL, crash, NULL, &processes[2]));
  assert_int_equal(process_wait_any(processes, 3), 2);
  for (size_t i = 0; i < 3; i++) process_close(processes[i]);
}

int main(void) {
  alarm(120);  // A survivor would otherwise hang the test.
  const struct CMUnitTest tests[] = {
      ARENA_TEST(each_reply_comes_with_its_own_log),
      ARENA_TEST(a_large_reply_arrives_whole_and_shows_in_the_peak),
      ARENA_TEST(only_a_return_is_success),
      ARENA_TEST(a_crash_says_whose_code_it_was_in),
      ARENA_TEST(a_program_gets_its_words_and_environment_as_they_are),
      ARENA_TEST(a_long_log_keeps_both_ends),
      ARENA_TEST(a_child_that_never_stops_printing_is_stopped),
      ARENA_TEST(descendants_and_scratch_folders_do_not_outlive_a_kill),
      ARENA_TEST(the_child_that_ended_is_found_among_others),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
