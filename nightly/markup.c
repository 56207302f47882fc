#include "nightly/markup.h"

#include <string.h>
#include <utf8proc.h>

static const char *replacement_for(utf8proc_int32_t code_point) {
  switch (code_point) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    case '\'': return "&#39;";
    case '\t':
    case '\n':
    case '\r': return NULL;
    default:
      return code_point < ' ' || code_point == 0xFFFE || code_point == 0xFFFF ? "\uFFFD" : NULL;
  }
}

void markup_append_text(Text *text, const char *string) {
  const char *plain = string;
  while (*string) {
    utf8proc_int32_t code_point = (uint8_t)*string;
    utf8proc_ssize_t size =
        code_point < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)string, -1, &code_point);
    const char *replacement = replacement_for(size > 0 ? code_point : 0);
    if (replacement) {
      text_append(text, plain, (size_t)(string - plain));
      text_puts(text, replacement);
    }
    string += size > 0 ? size : 1;
    if (replacement) plain = string;
  }
  text_append(text, plain, (size_t)(string - plain));
}

void markup_append_integer(Text *text, int64_t value) {
  char digits[20], *first = digits + sizeof digits;
  uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
  do *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (value < 0) *--first = '-';
  text_append(text, first, (size_t)(digits + sizeof digits - first));
}
