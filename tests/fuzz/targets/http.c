// The bytes of one connection to the dashboard's server, which runs in this process, on a loopback
// port and a tank of its own. A bundle's members are sent end to end, with the length of its
// "body" in place of "%u" in the head.
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gen/spec.h"
#include "nightly/dashboard/server.h"
#include "nightly/history/results.h"
#include "store/store.h"
#include "tank/base/text.h"
#include "tank/os/file.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "sesame"
#define MODEL "embedding-bag-toy"

// It outlives an input, since it is slow to make, until a request may have changed it.
static struct {
  Arena *arena;
  Server *server;
} fixture;

static void fixture_close(void) {
  server_stop(fixture.server);
  arena_destroy(fixture.arena);
  fixture.server = NULL;
  fixture.arena = NULL;
}

static void add_model(Arena *arena, const char *tank) {
  Specs specs;
  Artifact artifact;
  Store *store;
  Entry entry;
  REQUIRE_OK(specs_select(arena, (const char *[]){MODEL}, 1, &specs));
  REQUIRE_OK(spec_generate(arena, specs.items[0], &(GenOptions){tank}, &artifact));
  REQUIRE_OK(store_open(arena, tank, &store) ?: store_put(store, arena, &artifact, &entry));
}

// The model passes on the first night, and fails on the second.
static void add_nights(Arena *arena, const char *tank) {
  Results *results;
  REQUIRE_OK(results_open(tank, &results));
  for (int night = 1; night <= 2; night++) {
    Trial trial = {MODEL, "gpu", .outcome = night == 1 ? OUTCOME_PASS : OUTCOME_FAILURE,
                   .reproducer = bytes_of_string("PK")};
    trial.result = (Result){.case_name = "classic",
                            .message = "<fuzz>",
                            .log = "<fuzz>",
                            .status = night == 1 ? STATUS_PASS : STATUS_MISMATCH,
                            .median_ms = 1};
    Record record = {
        arena_printf(arena, "night%d", night), .shard_count = 1, .started_ms = night * DAY_MS,
        .finished_ms = night * DAY_MS + 1,     .trials = &trial, .trial_count = 1};
    REQUIRE_OK(results_add(results, &record, arena, &(Changes){0}));
  }
  results_close(results);
}

static void fixture_open(void) {
  static bool is_first = true;
  if (is_first) atexit(fixture_close);
  is_first = false;
  Arena *arena = fixture.arena = arena_create();
  const char *tank;
  REQUIRE_OK(directory_make_temporary(arena, &tank));
  add_model(arena, tank);
  add_nights(arena, tank);
  REQUIRE_OK(server_start(&(ServerOptions){tank, "127.0.0.1:0", TOKEN}, &fixture.server));
}

static Bytes request_of(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  const Bytes *body = bundle_find(bundle, "body");
  Bytes head = bundle.members[0].bytes;
  const uint8_t *blank = memmem(head.data, head.size, "%u", 2);
  if (!body || !blank) return head;
  size_t before = (size_t)(blank - head.data);
  Bytes length = bytes_of_string(arena_printf(arena, "%zu", body->size));
  return fuzz_join(
      arena, (Bytes[]){{head.data, before}, length, {blank + 2, head.size - before - 2}, *body}, 4);
}

static const char *exchange(Arena *arena, Bytes request) {
  uint16_t port = (uint16_t)strtol(strrchr(server_url(fixture.server), ':') + 1, NULL, 10);
  struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
  send(fd, request.data, request.size, MSG_NOSIGNAL);  // The server may hang up before the end.
  shutdown(fd, SHUT_WR);
  Text answer = {0};
  char buffer[1 << 14];
  for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof buffer))) > 0;)
    text_append(&answer, buffer, (size_t)size);
  close(fd);
  return text_finish(&answer, arena);
}

Error *fuzz_http(Arena *arena, Bytes input) {
  if (!fixture.server) fixture_open();
  const char *answer = exchange(arena, request_of(arena, input));
  const char *page = strstr(answer, "<!doctype"), *page_end = page ? strstr(page, "</html>") : NULL;
  long status = strncmp(answer, "HTTP/1.1 ", 9) == 0 ? strtol(answer + 9, NULL, 10) : 0;
  // libmicrohttpd's own refusals may be 5xx, but they lack our headers.
  if (status >= 500 && strstr(answer, "nosniff")) fuzz_fail(__FILE__, __LINE__, answer);
  if (page_end) fuzz_check_markup((Bytes){(const uint8_t *)page, (size_t)(page_end - page)});
  bool is_accepted = status >= 200 && status < 400;
  if (status == 429 || (is_accepted && memmem(input.data, input.size, TOKEN, strlen(TOKEN))))
    fixture_close();
  return is_accepted ? NULL : error_new(ERROR_INPUT, "HTTP %ld", status);
}
