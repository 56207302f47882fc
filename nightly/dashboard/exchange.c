#include "nightly/dashboard/exchange.h"

#include <string.h>

#include "tank/formats/gzip.h"

enum { MIN_GZIP_BYTES = 2048, MAX_GZIP_BYTES = 64 << 20 };

const char *exchange_header(const Exchange *exchange, const char *name) {
  return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name) ?: "";
}

enum MHD_Result exchange_send_response(Exchange *exchange, struct MHD_Response *response,
                                       const Reply *reply) {
  if (!response) return MHD_NO;
  const Header headers[] = {
      {"Content-Type", reply->type},
      {"Cache-Control", "no-cache"},
      {"X-Content-Type-Options", "nosniff"},
      {"Content-Security-Policy",
       "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors "
       "'self'"},
      reply->header,
  };
  for (size_t i = 0; i < COUNT_OF(headers); i++)
    if (headers[i].name) MHD_add_response_header(response, headers[i].name, headers[i].value);
  enum MHD_Result result = MHD_queue_response(exchange->connection, reply->status, response);
  MHD_destroy_response(response);
  return result;
}

enum MHD_Result exchange_reply(Exchange *exchange, Reply reply) {
  if (reply.status >= 500)
    progress_note(exchange->progress, "/%s: %s", exchange->request.path, reply.fault);
  bool compresses = reply.body.size >= MIN_GZIP_BYTES && reply.body.size <= MAX_GZIP_BYTES &&
                    !strstr(reply.type, "zip") &&
                    strstr(exchange_header(exchange, "Accept-Encoding"), "gzip");
  Bytes body = compresses ? gzip_compress(exchange->arena, reply.body) : reply.body;
  struct MHD_Response *response =
      MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_PERSISTENT);
  if (response && compresses) MHD_add_response_header(response, "Content-Encoding", "gzip");
  if (response) MHD_add_response_header(response, "Vary", "Accept-Encoding");
  return exchange_send_response(exchange, response, &reply);
}

enum MHD_Result exchange_fail(Exchange *exchange, Error *err) {
  return exchange_reply(exchange,
                        site_refuse(exchange->site, exchange->arena, &exchange->request, err));
}

Reply exchange_refusal(Exchange *exchange, unsigned status, const char *message) {
  return site_refuse_with(exchange->site, exchange->arena, &exchange->request, status, message);
}
