// The routes that make the server's tank a read-only remote.
#pragma once

#include "nightly/dashboard/exchange.h"

// Sends the blob whose SHA-256 is `hex`, or the range of it that the request asks for.
enum MHD_Result downloads_send_blob(Exchange *exchange, const char *hex);

// Sends the digest of the snapshot that `tag` names.
enum MHD_Result downloads_send_ref(Exchange *exchange, const char *tag);
