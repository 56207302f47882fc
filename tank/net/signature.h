// Version 4 signatures, as Amazon's S3 and Google Cloud Storage check them. libcurl can sign too,
// but its releases disagree on a path with an escape in it.
#pragma once

#include "tank/net/http.h"

// The two headers that sign a request now, and a NULL. `headers` are the request's own, ended by
// NULL, and one of them must give the payload's SHA-256. The URL is signed as it is written, so it
// must be escaped and have its query sorted.
const char *const *signature_headers(Arena *arena, const HttpCredentials *keys, const char *method,
                                     const char *url, const char *const *headers);
