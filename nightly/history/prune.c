// Frees the space of old logs, profiles and shaders, which is most of a database's. Every result
// stays.
#include "nightly/history/database.h"

#define OLD_RESULTS                                                                  \
  "(SELECT id FROM results WHERE run < ?1"                                           \
  " EXCEPT SELECT latest FROM series EXCEPT SELECT result_before FROM named_changes" \
  " EXCEPT SELECT result_after FROM named_changes)"
#define OLD_DETAILS " FROM details WHERE id IN " OLD_RESULTS

Error *results_prune_logs(Results *results, int64_t keep_days, bool is_dry_run,
                          int64_t *out_count) {
  SqlValue oldest = sql_int(timestamp_now_ms() - keep_days * DAY_MS);
  if (!is_dry_run) results_begin_write(results);
  *out_count = sql_integer(SQL(results, "SELECT count(*)" OLD_DETAILS, oldest));
  if (is_dry_run) return results_take_fault(results);
  sql_run(SQL(results, "DELETE" OLD_DETAILS, oldest));
  sql_run(SQL(results,
              "DELETE FROM shader_lists WHERE shader_list NOT IN (SELECT shader_list FROM results"
              " WHERE shader_list AND id NOT IN " OLD_RESULTS ")",
              oldest));
  return results_end_write(results);
}
