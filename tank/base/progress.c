#include "tank/base/progress.h"

#include "tank/base/text.h"

void progress_advance(Progress *progress, const char *label, uint64_t done_bytes,
                      uint64_t total_bytes) {
  if (progress) progress->advance(progress, label, done_bytes, total_bytes);
}

void progress_note(Progress *progress, const char *format, ...) {
  if (!progress) return;
  Text line = {0};
  va_list args;
  va_start(args, format);
  text_vprintf(&line, format, args);
  va_end(args);
  progress->note(progress, line.data);
  text_free(&line);
}
