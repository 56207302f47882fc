#include "nightly/job/deliver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nightly/dashboard/export.h"
#include "nightly/history/results.h"
#include "nightly/outbox.h"
#include "tank/net/http.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"

static Error *store_record(Job *job) {
  Results *results = NULL;
  Error *err = results_open(job->options->tank, &results)
                   ?: results_add(results, job->record, job->arena, &job->summary.report.changes);
  results_close(results);
  return err;
}

// The server knows more history than this worker, so its list of changes replaces ours.
static Error *send_record(Job *job) {
  if (!job->config->server) return NULL;
  Outbox outbox = {job->options->tank, job->config->server, getenv(SERVER_TOKEN_VARIABLE)};
  return outbox_send(job->arena, &outbox, job->record, &job->summary.report.changes);
}

// Removes only regular files. The HTML and the records stay, since they show which run they are of.
void deliver_clear_reports(Job *job) {
  for (int kind = 0; kind < REPORT_HTML; kind++) {
    const char *path = job->config->reports[kind];
    struct stat status;
    if (path && lstat(path, &status) == 0 && S_ISREG(status.st_mode) && unlink(path) != 0)
      job_note_fault(job,
                     error_unless_absent(error_from_errno("removing the old report %s", path)));
  }
}

static Error *write_report(const Job *job, ReportKind kind, const char *path) {
  Arena *arena = job->arena;
  const Report *report = &job->summary.report;
  const char *text = NULL;
  switch (kind) {
    case REPORT_HTML: return report_html(job->options->tank, path);
    case REPORT_RECORDS: return record_save(arena, job->record, path);
    case REPORT_JUNIT: text = report_junit(arena, report); break;
    case REPORT_MARKDOWN: text = report_markdown(arena, report); break;
    case REPORT_CSV: text = report_csv(arena, report); break;
    case REPORT_JSON:
      text = json_format(arena, json_in_arena(arena, report_json(report)), JSON_INDENT(2));
  }
  return file_write_named(path, bytes_of_string(text));
}

// A pre-merge run calls no webhook: only its author needs the result, and has the exit status.
static Error *call_webhook(const Job *job) {
  Arena *arena = job->arena;
  const char *url = job->config->webhook ?: environment_get(WEBHOOK_VARIABLE);
  if (!url || job->record->baseline) return NULL;
  const char *dashboard = job->config->server ? url_redact(arena, job->config->server) : NULL;
  const json_t *body =
      webhook_body(arena, &job->summary.report, job->config->webhook_format, dashboard);
  if (!body) return NULL;
  HttpRequest request = {
      .method = "POST",
      .url = url,
      .label = "the webhook",
      .credentials.elsewhere = strrchr(url, '/'),
      .headers = (const char *const[]){"Content-Type: application/json", NULL},
      .body = bytes_of_string(json_format(arena, body, JSON_COMPACT)),
  };
  Error *err = http_send(http_client_create(arena, job->progress), arena, &request, NULL);
  return error_recode(err, ERROR_ENVIRONMENT);
}

bool deliver_results(Job *job) {
  bool is_stored = !job_note_fault(job, store_record(job));
  job_note_fault(job, send_record(job));
  for (int kind = 0; kind < REPORT_KIND_COUNT; kind++)
    if (job->config->reports[kind])
      job_note_fault(job, write_report(job, (ReportKind)kind, job->config->reports[kind]));
  job_note_fault(job, call_webhook(job));
  return is_stored;
}
