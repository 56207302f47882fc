// Users' text, made safe for HTML and XML.
#pragma once

#include "tank/text.h"

// Escapes `string` for content or a quoted attribute. What XML cannot hold, such as control
// characters and bytes that are not UTF-8, becomes U+FFFD. NULL is empty.
void markup_escape(Text *text, const char *string);

// Like text_printf, but each %s is escaped. It knows %s, %d, %ld, %zu, %.Nf and %%.
void markup_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
