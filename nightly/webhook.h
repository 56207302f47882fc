// What a webhook is sent when a run has new regressions.
#pragma once

#include "nightly/report.h"

typedef enum {
  WEBHOOK_JSON,   // "text", "run_id" and "regressions".
  WEBHOOK_TEXT,   // Only "text", since Google Chat refuses keys that it does not know.
  WEBHOOK_TEAMS,  // An Adaptive Card.
} WebhookFormat;

extern const char *const webhook_format_names[];  // Ended by NULL.

// NULL if the report has no regression. `dashboard_url` is optional.
const json_t *webhook_body(Arena *arena, const Report *report, WebhookFormat format,
                           const char *dashboard_url);
