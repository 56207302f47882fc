#include "nightly/dashboard/downloads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/store.h"

enum { BUSY_SECONDS = 10 };  // A download that finds no room is asked to wait so long.

// Takes "bytes=A-" and "bytes=A-B". Any other range is ignored, as HTTP allows.
static bool parse_range(const char *header, uint64_t *first, uint64_t *end) {
  const char *range = text_after_prefix_any_case(header, "bytes=");
  char *rest;
  if (!range || *range == '-') return false;
  uint64_t from = strtoull(range, &rest, 10), last = UINT64_MAX;
  if (rest == range || *rest != '-') return false;
  rest++;
  if (*rest) last = strtoull(rest, &rest, 10);
  if (*rest || last < from) return false;
  *first = from;
  if (last < *end) *end = last + 1;
  return true;
}

enum MHD_Result downloads_send_blob(Exchange *exchange, const char *hex) {
  Arena *arena = exchange->arena;
  Digest digest;
  struct stat status;
  Error *err = digest_parse(hex, &digest);
  if (err) return exchange_fail(exchange, error_recode(err, ERROR_NOT_FOUND));
  if (!limiter_admits_download(exchange->limiter, arena)) {
    Reply reply = exchange_refusal(exchange, 429, "too many downloads are under way");
    reply.header = (Header){"Retry-After", arena_printf(arena, "%d", BUSY_SECONDS)};
    return exchange_reply(exchange, reply);
  }
  int fd = open(arena_printf(arena, "%s/blobs/sha256/%s", exchange->site->tank, digest.hex),
                O_RDONLY | O_CLOEXEC);
  if (fd < 0 || fstat(fd, &status) != 0) {
    err = error_from_errno("blob %s", digest.hex);
    if (fd >= 0) close(fd);
    return exchange_fail(exchange, err);
  }
  uint64_t size = (uint64_t)status.st_size, first = 0, end = size;
  Reply reply = {200, "application/octet-stream", .header = {"Accept-Ranges", "bytes"}};
  if (parse_range(exchange_header(exchange, "Range"), &first, &end)) {
    if (first >= size) {
      close(fd);
      reply = exchange_refusal(exchange, 416, "the range starts past the end of the blob");
      reply.header = (Header){"Content-Range", arena_printf(arena, "bytes */%" PRIu64, size)};
      return exchange_reply(exchange, reply);
    }
    reply.status = 206;
    reply.header = (Header){
        "Content-Range",
        arena_printf(arena, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, first, end - 1, size)};
  }
  return exchange_send_response(
      exchange, MHD_create_response_from_fd_at_offset64(end - first, fd, first), &reply);
}

enum MHD_Result downloads_send_ref(Exchange *exchange, const char *tag) {
  Store *store;
  Digest digest;
  Error *err;
  if ((err = tag_check(tag)) || (err = store_open(exchange->arena, exchange->site->tank, &store)) ||
      (err = store_snapshot(store, tag, &digest)))
    return exchange_fail(exchange, err);
  const char *line = arena_printf(exchange->arena, "%s\n", digest_text(&digest).text);
  return exchange_reply(exchange, (Reply){200, "text/plain", bytes_of_string(line)});
}
