#include "nightly/dashboard/page.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/version.h"

// ---- Parameters

const char *page_parameter(const Page *page, const char *name) {
  const char *value = map_get(&page->request->parameters, name);
  return value && *value ? value : NULL;
}

static bool parse_count(const char *text, size_t max, size_t *out_count) {
  char *end;
  errno = 0;
  unsigned long long count = strtoull(text, &end, 10);
  if (errno || *text < '0' || *text > '9' || *end || count > max) return false;
  *out_count = count;
  return true;
}

Error *page_integer(const Page *page, const char *name, size_t max, size_t *value) {
  const char *text = page_parameter(page, name);
  if (!text || parse_count(text, max, value)) return NULL;
  return error_new(ERROR_INPUT, "%s takes a whole number from 0 to %zu, not \"%s\"", name, max,
                   text);
}

Error *page_find_run(const Page *page, const char *run_id, const RunSummary **out_run) {
  if (!run_id) return error_new(ERROR_INPUT, "a run must be named");
  if ((*out_run = query_run(page->query, run_id))) return NULL;
  return error_new(ERROR_NOT_FOUND, "no run \"%s\"", run_id);
}

Error *page_find_row(const Page *page, const Row **out_row) {
  size_t id;
  if (parse_count(page->name, INT64_MAX, &id) &&
      (*out_row = query_row(page->query, (int64_t)id, ROWS_FULL)))
    return NULL;
  return error_new(ERROR_NOT_FOUND, "no result \"%s\"", page->name);
}

// ---- HTML

void page_render(Page *page, const char *name, View *view, Section section, const char *title) {
  static const char *const sections[][2] = {[SECTION_OVERVIEW] = {"index", "Overview"},
                                            [SECTION_RUNS] = {"runs", "Runs"},
                                            [SECTION_ZOO] = {"zoo", "Zoo"}};
  view_text(view, "title", title);
  view_text(view, "style_href", href_of(page, "", "style", ".css"));
  view_text(view, "version", TANK_VERSION);
  for (size_t i = 0; i < COUNT_OF(sections); i++) {
    View *item = view_add(view, "sections");
    view_text(item, "href", href_of(page, "", sections[i][0], ".html"));
    view_text(item, "name", sections[i][1]);
    view_flag(item, "is_current", i == section);
  }
  template_render(&page->text,
                  arena_printf(page->arena, "nightly/dashboard/templates/%s.html", name), view);
}

// ---- Links

// `name` is escaped already.
static const char *href_of_escaped(Page *page, const char *folder, const char *name,
                                   const char *extension) {
  enum { MAX_FILE_NAME_BYTES = 240 };
  const char *href = arena_printf(page->arena, "%s%s%s%s", page->root, folder, name, extension);
  if (!page->site->static_paths) return href;
  if (strlen(name) > MAX_FILE_NAME_BYTES) return NULL;
  map_add(page->site->static_paths, href + strlen(page->root));
  return href;
}

const char *href_of(Page *page, const char *folder, const char *name, const char *extension) {
  return href_of_escaped(page, folder, name_escape(page->arena, name), extension);
}

const char *href_model(Page *page, const char *model) {
  return href_of(page, "model/", model, ".html");
}

static bool has_run_page(const Page *page, const char *run_id) {
  return run_id && (!page->site->static_runs || map_find(page->site->static_runs, run_id));
}

const char *href_run(Page *page, const char *run_id) {
  return has_run_page(page, run_id) ? href_of(page, "run/", run_id, ".html") : NULL;
}

const char *href_compare(Page *page, const char *before_id, const char *after_id) {
  if (!has_run_page(page, before_id) || !has_run_page(page, after_id)) return NULL;
  const char *names = arena_printf(page->arena, "%s,%s", name_escape(page->arena, before_id),
                                   name_escape(page->arena, after_id));
  return href_of_escaped(page, "compare/", names, ".html");
}

const char *href_result(Page *page, int64_t id, bool is_notable) {
  if (id < 0 || (page->site->static_paths && !is_notable)) return NULL;
  return href_of_escaped(page, "result/", arena_printf(page->arena, "%" PRId64, id), ".html");
}

const char *href_reproducer(Page *page, int64_t id) {
  return href_of_escaped(page, "reproducer/", arena_printf(page->arena, "%" PRId64, id), ".zip");
}
