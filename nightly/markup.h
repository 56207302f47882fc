// Escapes text for HTML and XML.
#pragma once

#include "tank/base/text.h"

// Appends `string`, escaped for content or a quoted attribute. What XML cannot hold, such as
// control characters and bytes that are not UTF-8, becomes U+FFFD.
void markup_append_text(Text *text, const char *string);

// Faster than printf, for the thousands of coordinates in a chart.
void markup_append_integer(Text *text, int64_t value);
