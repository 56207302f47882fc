#include "nightly/webhook.h"

#include <string.h>

#include "nightly/markup.h"
#include "tank/base/text.h"

enum { MAX_LINES = 10 };

const char *const webhook_format_names[] = {
    [WEBHOOK_JSON] = "json", [WEBHOOK_TEXT] = "text", [WEBHOOK_TEAMS] = "teams", NULL};

static const char *summarize(Arena *arena, const Report *report, size_t count,
                             const char *dashboard_url) {
  Text text = {0};
  text_printf(&text, "tank run %s: %s", report->record->run_id,
              text_of_count(arena, count, "new regression"));
  for (size_t i = 0, lines = 0; i < report->changes.count && lines < MAX_LINES; i++) {
    const Change *change = &report->changes.items[i];
    if (!change->is_regression) continue;
    text_printf(&text, "\n%s: %s %s on %s: %s", change_kind_name(change->kind), change->model,
                change->case_name, change->target, change_describe(arena, change));
    lines++;
  }
  if (count > MAX_LINES) text_puts(&text, "\nand more");
  if (dashboard_url) text_printf(&text, "\n%s", dashboard_url);
  return text_finish(&text, arena);
}

// Unlike a TextBlock, a TextRun is not read as Markdown.
static json_t *create_card(Arena *arena, const char *summary) {
  json_t *lines = json_array();
  char *rest = arena_strdup(arena, summary);
  for (const char *line; (line = strsep(&rest, "\n"));)
    json_array_append_new(lines, json_pack("{ss s[{ss so}]}", "type", "RichTextBlock", "inlines",
                                           "type", "TextRun", "text", json_of_text(line)));
  return json_pack("{ss s[{ss s{ss ss so}}]}", "type", "message", "attachments", "contentType",
                   "application/vnd.microsoft.card.adaptive", "content", "type", "AdaptiveCard",
                   "version", "1.2", "body", lines);
}

const json_t *webhook_body(Arena *arena, const Report *report, WebhookFormat format,
                           const char *dashboard_url) {
  json_t *regressions = json_in_arena(arena, json_array());
  for (size_t i = 0; i < report->changes.count; i++)
    if (report->changes.items[i].is_regression)
      json_array_append_new(regressions, change_to_json(&report->changes.items[i]));
  if (!json_array_size(regressions)) return NULL;
  const char *summary = summarize(arena, report, json_array_size(regressions), dashboard_url);
  if (format == WEBHOOK_TEAMS) return json_in_arena(arena, create_card(arena, summary));

  // Chat services treat <!channel> and <url|label> as markup, so the text is escaped as in HTML.
  Text escaped = {0};
  markup_append_text(&escaped, summary);
  json_t *body =
      json_in_arena(arena, json_pack("{so}", "text", json_of_text(text_finish(&escaped, arena))));
  if (format == WEBHOOK_TEXT) return body;
  json_object_set_new(body, "run_id", json_of_text(report->record->run_id));
  json_object_set(body, "regressions", regressions);
  return body;
}
