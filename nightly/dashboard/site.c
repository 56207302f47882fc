#include "nightly/dashboard/site.h"

#include <stdlib.h>
#include <string.h>

#include "nightly/dashboard/page.h"
#include "tank/base/embedded.h"
#include "tank/formats/document.h"

#define HTML "text/html; charset=utf-8"
#define JSON "application/json"
#define PLAIN "text/plain; charset=utf-8"

static Error *style_file(Page *page) {
  page->reply.body = bytes_of_string(embedded_text("nightly/dashboard/style.css"));
  return NULL;
}

typedef struct {
  const char *pattern;
  const char *type;
  Handler *handle;
  bool writes;                    // It takes POST, with the token.
  const char *const *parameters;  // All that a route of the API takes, or NULL.
} Route;

static const Route routes[] = {
    {"", HTML, front_page},
    {"index.html", HTML, front_page},
    {"runs.html", HTML, runs_page},
    {"run/*.html", HTML, run_page},
    {"compare.html", HTML, compare_page},
    {"compare/*.html", HTML, compare_page},
    {"model/*.html", HTML, model_page},
    {"result/*.html", HTML, result_page},
    {"zoo.html", HTML, zoo_page},
    {"acknowledge", HTML, acknowledge_form, .writes = true},
    {"ir/*.mlir", PLAIN, ir_file},
    {"reproducer/*.zip", "application/zip", reproducer_file},
    {"style.css", "text/css; charset=utf-8", style_file},
    {"health", JSON, api_health},
    {"metrics", "text/plain; version=0.0.4; charset=utf-8", api_metrics},
    {"api/v1/runs", JSON, api_runs, .parameters = KEYS("limit", "before")},
    {"api/v1/runs/*", JSON, api_run},
    {"api/v1/results", JSON, api_results, .parameters = KEYS("run_id", "limit", "offset")},
    {"api/v1/results/*", JSON, api_result},
    {"api/v1/models", JSON, api_models},
    {"api/v1/models/*", JSON, api_model, .parameters = KEYS("target", "limit")},
    {"api/v1/changes", JSON, api_changes,
     .parameters = KEYS("run_id", "state", "model", "limit", "offset")},
    {"api/v1/compare", JSON, api_compare, .parameters = KEYS("before", "after", "limit", "offset")},
    {"api/v1/records", JSON, api_add_record, .writes = true},
    {"api/v1/acknowledgements", JSON, api_acknowledge, .writes = true},
};

static bool route_matches(const Route *route, Page *page) {
  const char *path = page->request->path, *star = strchr(route->pattern, '*');
  if (!star) return strcmp(route->pattern, path) == 0;
  size_t head = (size_t)(star - route->pattern), tail = strlen(star + 1), length = strlen(path);
  if (length <= head + tail || strncmp(path, route->pattern, head) != 0 ||
      strcmp(path + length - tail, star + 1) != 0)
    return false;
  page->name = arena_strndup(page->arena, path + head, length - head - tail);
  return true;
}

// Refuses unknown parameters. If it were ignored, a misspelt `run_id` would be answered with
// another run's results.
static Error *check_parameters(const Route *route, const Page *page) {
  if (strncmp(route->pattern, "api/", strlen("api/")) != 0) return NULL;
  for (size_t i = 0; i < page->request->parameters.count; i++) {
    const char *name = page->request->parameters.entries[i].key;
    const char *known = "";
    const char *const *key = route->parameters;
    for (; key && *key && strcmp(*key, name) != 0; key++)
      known =
          arena_printf(page->arena, "%s%s%s", known, *known ? ", " : "; expected one of ", *key);
    if (!key || !*key) return error_new(ERROR_INPUT, "unknown parameter \"%.80s\"%s", name, known);
  }
  return NULL;
}

static Page page_start(const Site *site, Query query, const Request *request) {
  Text root = {0};
  for (const char *at = request->path; (at = strchr(at, '/')); at++) text_puts(&root, "../");
  return (Page){site,
                request,
                query,
                query.arena,
                .root = text_finish(&root, query.arena),
                .reply.status = 200};
}

static Reply page_finish(Page *page) {
  if (page->text.size) page->reply.body = text_bytes(&page->text);
  arena_defer(page->arena, free, page->text.data);
  return page->reply;
}

Reply site_refuse_with(const Site *site, Arena *arena, const Request *request, unsigned status,
                       const char *message) {
  Page page = page_start(site, (Query){.arena = arena}, request);
  const char *path = request->path;
  bool is_page = !*path || strstr(path, ".html") || strcmp(path, "acknowledge") == 0;
  page.reply = (Reply){status, is_page ? HTML : JSON};
  if (is_page) {
    View *view = view_create(arena);
    view_number(view, "status", status);
    view_text(view, "message", message);
    page_render(&page, "error", view, SECTION_NONE, "Error");
  } else {
    json_t *object = json_in_arena(arena, json_pack("{so}", "error", json_of_text(message)));
    text_printf(&page.text, "%s\n", json_format(arena, object, 0));
  }
  return page_finish(&page);
}

Reply site_refuse(const Site *site, Arena *arena, const Request *request, Error *err) {
  static const unsigned statuses[] = {[ERROR_INPUT] = 400,
                                      [ERROR_NOT_FOUND] = 404,
                                      [ERROR_CONFLICT] = 409,
                                      [ERROR_NEWER] = 422,
                                      [ERROR_TRANSIENT] = 503};
  unsigned status = err->code < COUNT_OF(statuses) ? statuses[err->code] : 0;
  Reply reply = site_refuse_with(site, arena, request, status ?: 500, err->message);
  reply.fault = arena_strdup(arena, err->message);
  error_free(err);
  return reply;
}

Reply site_answer(const Site *site, Query query, const Request *request) {
  Page page = page_start(site, query, request);
  Arena *arena = query.arena;
  const Route *route = routes;
  while (route < routes + COUNT_OF(routes) && !route_matches(route, &page)) route++;
  if (route == routes + COUNT_OF(routes))
    return site_refuse(site, arena, request,
                       error_new(ERROR_NOT_FOUND, "nothing is at /%s", request->path));
  if (route->writes != request->is_post) {
    Reply reply = site_refuse_with(site, arena, request, 405,
                                   route->writes ? "this takes POST" : "this takes GET");
    reply.header = (Header){"Allow", route->writes ? "POST" : "GET, HEAD"};
    return reply;
  }
  if (route->writes && !site->token)
    return site_refuse_with(site, arena, request, 403,
                            "this server takes no writes: it was started without a token");
  if (route->writes && !request->has_token) {
    Reply reply = site_refuse_with(site, arena, request, 401, "the token is missing or wrong");
    reply.header = (Header){"WWW-Authenticate", "Bearer"};
    return reply;
  }

  page.reply.type = route->type;
  Error *err = check_parameters(route, &page) ?: route->handle(&page);
  // A database error takes priority, since it makes queries find nothing.
  Error *fault = results_take_fault(query.results);
  if (!err && !fault) return page_finish(&page);
  if (fault) error_free(err);
  text_free(&page.text);
  return site_refuse(site, arena, request, fault ?: err);
}
