#include "nightly/markup.h"

#include <assert.h>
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

// For content or a quoted attribute. NULL is empty.
static void markup_escape(Text *text, const char *string) {
  if (!string) return;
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

// A chart has thousands of coordinates, for which printf is slow.
static void append_integer(Text *text, int64_t value) {
  char digits[20], *first = digits + sizeof digits;
  uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
  do *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (value < 0) *--first = '-';
  text_append(text, first, (size_t)(digits + sizeof digits - first));
}

void markup_printf(Text *text, const char *format, ...) {
  va_list args;
  va_start(args, format);
  for (const char *mark; (mark = strchr(format, '%'));) {
    text_append(text, format, (size_t)(mark - format));
    format = mark + 2 + strspn(mark + 1, "lz.0123456789");
    switch (format[-1]) {
      case 's': markup_escape(text, va_arg(args, const char *)); break;
      case 'd':
        append_integer(text, mark[1] == 'l' ? va_arg(args, long) : va_arg(args, int));
        break;
      case 'u': append_integer(text, (int64_t)va_arg(args, size_t)); break;
      case 'f': text_printf(text, "%.*f", mark[2] - '0', va_arg(args, double)); break;
      default: assert(format[-1] == '%'); text_puts(text, "%");
    }
  }
  text_puts(text, format);
  va_end(args);
}
