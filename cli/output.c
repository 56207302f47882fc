#include "cli/output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "tank/base/text.h"

void output_json(Invocation *call, json_t *members) {
  json_object_update_new(call->document, members);
}

static ExitStatus status_of(ErrorCode code) {
  switch (code) {
    case ERROR_INPUT:
    case ERROR_NEWER:
    case ERROR_NOT_FOUND: return EXIT_BAD_INPUT;
    case ERROR_ENVIRONMENT:
    case ERROR_TRANSIENT:
    case ERROR_CONFLICT: return EXIT_ENVIRONMENT;
    case ERROR_DAMAGED:
    case ERROR_UNSUPPORTED:
    case ERROR_COMPILE:
    case ERROR_CRASH:
    case ERROR_TIMEOUT: break;
  }
  return EXIT_FAILED;
}

void raise_status(Invocation *call, ExitStatus status) {
  static const int ranks[EXIT_GIT_STOP + 1] = {
      [EXIT_ENVIRONMENT] = 1, [EXIT_FAILED] = 2, [EXIT_BAD_INPUT] = 3};
  if (ranks[status] > ranks[call->status]) call->status = status;
}

void output_error(Invocation *call, Error *err) {
  if (!err) return;
  fflush(stdout);
  progress_note(call->progress, "tank: %s", err->message);
  *ARENA_PUSH(call->arena, call->errors.items, call->errors.count) =
      arena_strdup(call->arena, err->message);
  raise_status(call, status_of(err->code));
  error_free(err);
}

static void add_errors_to_document(Invocation *call) {
  Text all = {0};
  for (size_t i = 0; i < call->errors.count; i++)
    text_printf(&all, "%s%s", i ? "\n" : "", call->errors.items[i]);
  if (call->errors.count)
    json_object_set_new(call->document, "error", json_of_text(text_string(&all)));
  text_free(&all);
}

Error *output_finish(Invocation *call) {
  if (call->json) add_errors_to_document(call);
  errno = EIO;  // The fallback reason if an earlier write failed, since its errno is lost.
  if (call->json) {
    json_dumpf(call->document, stdout, JSON_INDENT(2));
    putchar('\n');
    call->json = false;
  }
  if (fflush(stdout) == 0 && !ferror(stdout)) return NULL;
  clearerr(stdout);
  return error_recode(error_from_errno("writing to stdout"), ERROR_ENVIRONMENT);
}

static const char *make_safe(Arena *arena, const char *text, const char *kept_controls) {
  Text safe = {0};
  while (*text) {
    utf8proc_int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
    if (size > 0 &&
        (utf8proc_category(code_point) != UTF8PROC_CATEGORY_CC || strchr(kept_controls, *text))) {
      text_append(&safe, text, (size_t)size);
      text += size;
    } else {
      text_printf(&safe, "\\x%02x", (uint8_t)*text++);
    }
  }
  return text_finish(&safe, arena);
}

const char *output_safe(Arena *arena, const char *text) { return make_safe(arena, text, ""); }

const char *output_safe_lines(Arena *arena, const char *text) {
  return make_safe(arena, text, "\n\t");
}
