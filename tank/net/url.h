// URLs as text, through libcurl's parser. Nothing here touches a network.
#pragma once

#include "tank/base/arena.h"

// Percent-encodes all but letters, digits, "-._~" and the characters in `kept`.
const char *url_escape(Arena *arena, const char *text, const char *kept);

// `reference`, which may be relative, as seen from `base`. NULL if either is malformed.
const char *url_resolve(Arena *arena, const char *base, const char *reference);

// The host, with its port unless that is the scheme's own, as in a Host header.
const char *url_authority(Arena *arena, const char *url);

// Both are still escaped. The query is empty if there is none.
const char *url_path(Arena *arena, const char *url);
const char *url_query(Arena *arena, const char *url);

bool url_same_origin(const char *a, const char *b);

// Whether only the first is HTTPS.
bool url_is_downgrade(const char *from, const char *to);

// What stands before its host, unescaped. Each is empty if it is not there.
const char *url_user(Arena *arena, const char *url);
const char *url_password(Arena *arena, const char *url);

// Without user, password, query and fragment: fit for a log.
const char *url_redact(Arena *arena, const char *url);
