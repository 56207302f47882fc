// One HTTP request on a connection of libmicrohttpd, and the ways to answer it.
#pragma once

#include <microhttpd.h>

#include "nightly/dashboard/connection_limiter.h"
#include "nightly/dashboard/site.h"
#include "tank/base/progress.h"

typedef struct {
  const Site *site;
  ConnectionLimiter *limiter;
  Progress *progress;  // Is told of the server's own faults.
  struct MHD_Connection *connection;
  Arena *arena;  // Lasts until the reply has been sent.
  Request request;
  Text body;
  size_t received_bytes;
  size_t limit_bytes;  // Of a body that is kept.
  bool is_throttled;   // Its address has sent too many wrong tokens.
} Exchange;

// Empty if the request lacks that header.
const char *exchange_header(const Exchange *exchange, const char *name);

// A reply that refuses the request, to which the caller may still add a header.
Reply exchange_refusal(Exchange *exchange, unsigned status, const char *message);

// Compresses the body if the client accepts that.
enum MHD_Result exchange_reply(Exchange *exchange, Reply reply);

// Takes `err`.
enum MHD_Result exchange_fail(Exchange *exchange, Error *err);

// Sends the body of `response` with the status and headers of `reply`. Takes `response`. If that is
// NULL, the connection closes.
enum MHD_Result exchange_send_response(Exchange *exchange, struct MHD_Response *response,
                                       const Reply *reply);
