// Writes to the results database: records and acknowledgements.
#include <inttypes.h>
#include <string.h>

#include "nightly/history/coverage.h"
#include "nightly/history/tables.h"
#include "nightly/history/timeline.h"
#include "tank/base/digest.h"
#include "tank/base/map.h"
#include "tank/base/words.h"
#include "tank/os/file.h"

enum { MAX_NOTE_BYTES = 4000 };

typedef struct {
  Results *results;
  Arena *arena;
  const Record *record;
  int64_t run;
} Ingest;

static void refuse(const Ingest *ingest, const char *why) {
  results_fail(
      ingest->results,
      error_new(ERROR_CONFLICT, "shard %" PRId64 " of run \"%s\" %s; give each job its own run id",
                ingest->record->shard, ingest->record->run_id, why));
}

static void add_run(Ingest *ingest) {
  const Record *record = ingest->record;
  Results *results = ingest->results;
  ingest->run = record->started_ms;
  while (sql_integer(SQL(results, "SELECT 1 FROM runs WHERE run = ?1", sql_int(ingest->run))))
    ingest->run++;
  Sql sql = SQL(results,
                "INSERT INTO runs (run, run_id, shard_count, snapshot, labels, baseline)"
                " VALUES (?1, :run_id, :shard_count, :snapshot, :labels, :baseline)",
                sql_int(ingest->run));
  sql_run(sql_bind(sql, ingest->arena, run_fields, record));
}

static void join_run(Ingest *ingest) {
  const Record *record = ingest->record;
  const RunSummary *run = query_run((Query){ingest->results, ingest->arena}, record->run_id);
  if (!run) {
    add_run(ingest);
    return;
  }
  ingest->run = run->key;
  if (record->shard_count != run->record.shard_count)
    refuse(ingest, "has another number of shards than the run");
  if (!same_text(record->baseline, run->record.baseline))
    refuse(ingest, "has another baseline than the run");
  // A shard that could not reach the remote knows no snapshot.
  if (record->snapshot && run->record.snapshot &&
      !same_text(record->snapshot, run->record.snapshot))
    refuse(ingest, "used another snapshot than the run");
  sql_run(SQL(ingest->results, "UPDATE runs SET snapshot = ?2 WHERE run = ?1 AND snapshot IS NULL",
              sql_int(run->key), sql_text(record->snapshot)));
}

// ---- Attempts at one shard

static Rows stored_rows(const Ingest *ingest) {
  Sql sql = SQL(ingest->results,
                "SELECT series, model, target, outcome FROM trials WHERE run = ?1 AND shard = ?2",
                sql_int(ingest->run), sql_int(ingest->record->shard));
  return rows_read(sql, ingest->arena);
}

static const char *work_key(Arena *arena, const Trial *trial) {
  return arena_printf(arena, "%s\n%s", trial->model, trial->target);
}

// `work` counts, for each model and target, the results that are not infra.
static void add_work(Map *work, const Trial *trial) {
  map_entry(work, work_key(work->arena, trial))->number += trial->outcome != OUTCOME_INFRA;
}

// Of two attempts at a shard, the one that is kept must cover the work of the other. Otherwise they
// are two jobs that were given one run id.
static void check_attempt(const Ingest *ingest, Rows stored, bool keeps_stored) {
  Map old = {ingest->arena}, new = {ingest->arena};
  for (size_t i = 0; i < stored.count; i++) add_work(&old, &stored.items[i].trial);
  for (size_t i = 0; i < ingest->record->trial_count; i++)
    add_work(&new, &ingest->record->trials[i]);
  const Map *kept = keeps_stored ? &old : &new, *dropped = keeps_stored ? &new : &old;
  for (size_t i = 0; i < dropped->count; i++)
    if (dropped->entries[i].number && !map_find(kept, dropped->entries[i].key))
      refuse(ingest, "is already stored with other models or targets");
}

// A record with the same finish time as the stored one is a duplicate, and is skipped. This refuses
// it if its outcomes differ.
static void check_repeat(const Ingest *ingest, Rows stored) {
  int64_t old[OUTCOME_COUNT] = {0}, new[OUTCOME_COUNT] = {0};
  for (size_t i = 0; i < stored.count; i++) old[stored.items[i].trial.outcome]++;
  counts_add_record(new, ingest->record);
  if (memcmp(old, new, sizeof old) != 0)
    refuse(ingest, "is already stored with the same time and other outcomes");
}

// ---- The split. Shards that divide the work differently may all leave some of it out.

static Digest digest_of_split(Arena *arena, const Record *record) {
  const char **lines = arena_alloc(arena, record->assignment_count, sizeof *lines);
  for (size_t i = 0; i < record->assignment_count; i++) {
    const Assignment *work = &record->assignments[i];
    lines[i] = arena_printf(arena, "%s\n%s\n%" PRId64, work->model, work->target, work->shard);
  }
  words_sort(lines, record->assignment_count);
  return digest_of(bytes_of_string(words_join(arena, lines, record->assignment_count)));
}

// A split says which shard runs which model on which target. The first record that has one fills
// the table `awaited` with the work of all shards. Each later record adds its own work again, since
// it may replace an attempt that had done it. False if the run has a different split.
static bool join_split(const Ingest *ingest) {
  const Record *record = ingest->record;
  Results *results = ingest->results;
  if (!record->assignment_count) return true;
  Digest digest = digest_of_split(ingest->arena, record);
  SqlValue run = sql_int(ingest->run), split = sql_text(digest.hex);
  bool is_first = sql_integer(
      SQL(results, "UPDATE runs SET split = ?2 WHERE run = ?1 AND split IS NULL RETURNING 1", run,
          split));
  for (size_t i = 0; i < record->assignment_count; i++) {
    const Assignment *work = &record->assignments[i];
    if (is_first || work->shard == record->shard)
      sql_run(SQL(results, "INSERT OR IGNORE INTO awaited VALUES (?1, ?2, ?3, ?4)", run,
                  sql_int(work->shard), sql_text(work->model), sql_text(work->target)));
  }
  return sql_integer(SQL(results, "SELECT split = ?2 FROM runs WHERE run = ?1", run, split));
}

// Refuses a shard that has reported without results for all its work, and stops awaiting that work.
static void check_awaited(const Ingest *ingest) {
#define REPORTED \
  " FROM awaited WHERE run = ?1 AND shard IN (SELECT shard FROM shards WHERE run = ?1)"
  Sql sql = SQL(ingest->results,
                "SELECT model, target" REPORTED
                " AND NOT EXISTS (SELECT 1 FROM series CROSS JOIN results USING (series)"
                " WHERE model = awaited.model AND target = awaited.target AND run = ?1) LIMIT 1",
                sql_int(ingest->run));
  const Row *lacking = sql_row(sql, ingest->arena, row_fields, sizeof(Row));
  if (lacking)
    refuse(ingest,
           arena_printf(ingest->arena, "does not fit the run's split: a shard lacks %s on %s",
                        lacking->trial.model, lacking->trial.target));
  sql_run(SQL(ingest->results, "DELETE" REPORTED, sql_int(ingest->run)));
#undef REPORTED
}

// ---- Results

#define FACTS_OF_TRIAL                                                                       \
  "facts FROM facts WHERE build IS :build AND host IS :host AND device IS :device"           \
  " AND driver IS :driver AND flags IS :flags AND backend IS :backend AND shapes IS :shapes" \
  " AND environment IS :environment AND tolerance IS :tolerance AND timeout IS :timeout"     \
  " AND \"check\" IS :check AND layers IS :layers AND variables IS :variables"               \
  " AND binaries IS :binaries"

// The id that `find` gives or, if it gives none, that of the row which `insert` adds.
static int64_t intern(Arena *arena, const Trial *trial, Sql find, Sql insert) {
  return sql_integer(sql_bind(find, arena, trial_fields, trial))
             ?: sql_integer(sql_bind(insert, arena, trial_fields, trial));
}

static int64_t intern_text(Results *results, const char *text) {
  if (!text) return 0;
  return sql_integer(SQL(results, "SELECT id FROM texts WHERE text = ?1", sql_text(text)))
             ?: sql_integer(SQL(results, "INSERT INTO texts (text) VALUES (?1) RETURNING id",
                                sql_text(text)));
}

static int64_t intern_shaders(Results *results, Arena *arena, const Trial *trial) {
  if (!trial->result.execution.shader_count) return 0;
  json_t *list = json_in_arena(arena, field_to_json(field_find(trial_fields, "shaders"), trial));
  Digest digest = digest_of(bytes_of_string(json_format(arena, list, JSON_COMPACT)));
  SqlValue key = sql_text(digest.hex);
  return sql_integer(SQL(results, "SELECT shader_list FROM shader_lists WHERE digest = ?1", key))
             ?: sql_integer(sql_bind(SQL(results,
                                         "INSERT INTO shader_lists VALUES (NULL, ?1, :shaders)"
                                         " RETURNING shader_list",
                                         key),
                                     arena, trial_fields, trial));
}

static int64_t add_trial(const Ingest *ingest, Arena *arena, const Trial *trial) {
  Results *results = ingest->results;
  int64_t series = intern(arena, trial, SQL(results, "SELECT " SERIES_OF_TRIAL),
                          SQL(results,
                              "INSERT INTO series (model, \"case\", target)"
                              " VALUES (:model, ifnull(:case, ''), :target) RETURNING series"));
  int64_t facts =
      intern(arena, trial, SQL(results, "SELECT " FACTS_OF_TRIAL),
             SQL(results,
                 "INSERT INTO facts VALUES (NULL, :backend, :build, :flags, :device, :driver,"
                 " :environment, :shapes, :tolerance, :timeout, :host, :check, :layers, :variables,"
                 " :binaries) RETURNING facts"));
  Sql sql =
      SQL(results,
          "INSERT OR IGNORE INTO results (run, shard, in_history, series, facts, artifact_text,"
          " command_text, bound_used, shader_list, offered_text, used_text,"
          " status, outcome, median_ms, max_abs_error, max_ratio, compile_ms,"
          " wall_ms, dispatches, device_bytes, peak_bytes, expected, reason, message, samples_ms,"
          " cached, warning, kernel_check, step, prompt_ms, token_ms)"
          " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11,"
          " :status, :outcome, :median_ms, :max_abs_error,"
          " :max_ratio, :compile_ms, :wall_ms, :dispatches, :device_bytes, :peak_bytes, :expected,"
          " :reason, :message, :samples_ms, :cached, :warning, :kernel_check, :step, :prompt_ms,"
          " :token_ms) RETURNING id",
          sql_int(ingest->run), sql_int(ingest->record->shard), sql_int(!ingest->record->baseline),
          sql_int(series), sql_int(facts), sql_int(intern_text(results, trial->artifact)),
          sql_int(intern_text(results, trial->command)), sql_real(trial_bound_used(trial)),
          sql_int(intern_shaders(results, arena, trial)),
          sql_int(intern_text(results, trial->result.platform.features)),
          sql_int(intern_text(results, features_used(arena, &trial->result.execution))));
  int64_t id = sql_integer(sql_bind(sql, arena, trial_fields, trial));
  if (!id)
    refuse(ingest,
           arena_printf(arena, "repeats a result of %s on %s", trial->model, trial->target));

  sql = SQL(results,
            "INSERT INTO details SELECT ?1, :triage, :log, :profile, :reproducer, :bounds"
            " WHERE coalesce(:triage, :log, :profile, :reproducer, :bounds) IS NOT NULL",
            sql_int(id));
  sql_run(sql_bind(sql, arena, trial_fields, trial));
  return series;
}

static void find_changes(const Ingest *ingest, Arena *arena, int64_t series) {
  Query query = {ingest->results, arena};
  if (ingest->record->baseline)
    timeline_compare(query, series, ingest->run, ingest->record->baseline);
  else
    timeline_replay(query, series, ingest->run);
}

static void add_shard(const Ingest *ingest, Rows replaced) {
  const Record *record = ingest->record;
  Results *results = ingest->results;
  SqlValue run = sql_int(ingest->run), shard = sql_int(record->shard);
  if (replaced.count)
    sql_run(SQL(results, "DELETE FROM results WHERE run = ?1 AND shard = ?2", run, shard));
  sql_run(SQL(results, "DELETE FROM tallies WHERE run = ?1 AND shard = ?2", run, shard));
  sql_run(SQL(results, "REPLACE INTO shards VALUES (?1, ?2, ?3, ?4, ?5)", run, shard,
              sql_text(record->host), sql_int(record->started_ms), sql_int(record->finished_ms)));
  for (size_t i = 0; i < replaced.count; i++)
    find_changes(ingest, ingest->arena, replaced.items[i].series);

  for (size_t i = 0; i < record->trial_count; i++) {
    Arena *scratch = arena_create();
    find_changes(ingest, scratch, add_trial(ingest, scratch, &record->trials[i]));
    arena_destroy(scratch);
  }
  int64_t counts[OUTCOME_COUNT] = {0};
  counts_add_record(counts, record);
  for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
    if (counts[outcome])
      sql_run(SQL(results, "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4)", run, shard,
                  sql_text(outcome_choice(outcome)), sql_int(counts[outcome])));
}

Error *results_add(Results *results, const Record *record, Arena *arena, Changes *out_changes) {
  Error *err = record_check(record);
  if (err) return err;
  Ingest ingest = {results, arena_create(), record};
  results_begin_write(results);
  join_run(&ingest);
  bool shares_split = join_split(&ingest);
  int64_t stored_finish_ms =
      sql_integer(SQL(results, "SELECT finished FROM shards WHERE run = ?1 AND shard = ?2",
                      sql_int(ingest.run), sql_int(record->shard)));
  bool keeps_stored = stored_finish_ms && stored_finish_ms >= record->finished_ms;
  Rows stored = stored_finish_ms ? stored_rows(&ingest) : (Rows){0};
  if (stored_finish_ms) check_attempt(&ingest, stored, keeps_stored);
  if (stored_finish_ms && stored_finish_ms == record->finished_ms) check_repeat(&ingest, stored);
  if (!keeps_stored) add_shard(&ingest, stored);
  check_awaited(&ingest);
  if (!shares_split) refuse(&ingest, "splits the work differently from the run's other shards");
  Changes changes = query_run_changes((Query){results, arena}, ingest.run, record->shard, WHOLE);
  arena_destroy(ingest.arena);
  if (!(err = results_end_write(results))) *out_changes = changes;
  return err;
}

Error *results_acknowledge(Results *results, const int64_t *change_ids, size_t count,
                           const char *note) {
  if (!note || !note[strspn(note, " \t\r\n")] || strlen(note) > MAX_NOTE_BYTES)
    return error_new(ERROR_INPUT, "an acknowledgement needs a note, of at most %d bytes",
                     MAX_NOTE_BYTES);
  results_begin_write(results);
  for (size_t i = 0; i < count; i++)
    if (!sql_integer(SQL(
            results, "UPDATE changes SET note = ?2 WHERE id = ?1 AND is_unexpected RETURNING id",
            sql_int(change_ids[i]), sql_text(note))))
      results_fail(results,
                   error_new(ERROR_NOT_FOUND, "no regression has the id %" PRId64, change_ids[i]));
  return results_end_write(results);
}

Error *results_import(Results *results, const char *path) {
  Arena *arena = arena_create();
  Record record;
  Changes changes;
  Error *err = record_read(arena, path, &record)
                   ?: error_wrap(results_add(results, &record, arena, &changes), "%s", path);
  arena_destroy(arena);
  return err;
}
