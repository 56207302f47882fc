#include "nightly/dashboard/export.h"

#include <fcntl.h>
#include <unistd.h>

#include "nightly/dashboard/site.h"
#include "tank/os/file.h"

enum { STATIC_RUNS = 10 };

// Unlike file_write, this does not sync: there are hundreds of pages, and they can be regenerated.
static Error *write_page(Arena *arena, const char *path, Bytes bytes) {
  Error *err = directory_make(path_parent(arena, path));
  if (err) return err;
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (fd < 0) return error_from_errno("writing %s", path);
  err = file_write_all(fd, path, bytes);
  return close(fd) == 0 || err ? err : error_from_errno("writing %s", path);
}

static Error *export_page(const Site *site, Results *results, const char *directory,
                          const char *path) {
  Arena *arena = arena_create();
  Reply reply = site_answer(site, (Query){results, arena}, &(Request){.path = path});
  // A model with only pre-merge results has no history, and its page says so.
  Error *err = reply.status >= 500
                   ? error_new(ERROR_ENVIRONMENT, "%s: %s", path, reply.fault)
                   : write_page(arena, path_join(arena, directory, path), reply.body);
  arena_destroy(arena);
  return err;
}

Error *report_html(const char *tank, const char *directory) {
  Query query = {0};
  Error *err = results_open(tank, &query.results);
  if (err) return err;
  query.arena = arena_create();
  query_freeze(query);
  Map static_runs = {query.arena}, static_paths = {query.arena};
  Site site = {.tank = tank, .static_runs = &static_runs, .static_paths = &static_paths};
  RunSummaries runs = query_runs(query, NEWEST, STATIC_RUNS);
  for (size_t i = 0; i < runs.count; i++) map_add(&static_runs, runs.items[i].record.run_id);

  // Each page adds the paths that it links to, and this loop then reaches them too.
  map_add(&static_paths, "index.html");
  for (size_t i = 0; !err && i < static_paths.count; i++)
    err = export_page(&site, query.results, directory, static_paths.entries[i].key);
  results_close(query.results);
  arena_destroy(query.arena);
  return error_wrap(err, "writing the report in %s", directory);
}
