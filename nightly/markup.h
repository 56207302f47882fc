// Users' text, made safe for HTML and XML.
#pragma once

#include "tank/base/text.h"

// Like text_printf, but each %s is escaped. It knows %s, %d, %ld, %zu, %.Nf and %%. What XML
// cannot hold, such as control characters and bytes that are not UTF-8, becomes U+FFFD.
void markup_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
