#include "nightly/history/database.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tank/base/embedded.h"
#include "tank/base/format.h"
#include "tank/formats/gzip.h"
#include "tank/os/file.h"

enum { BUSY_TIMEOUT_MS = 120000, MAX_COLUMNS = 64, MAX_PLAIN_LIST_BYTES = 1024 };

typedef struct {
  const char *text;
  sqlite3_stmt *statement;
} Prepared;

struct Results {
  Arena *arena;
  const char *path;
  sqlite3 *connection;
  Prepared *prepared;
  size_t prepared_count;
  Error *fault;
};

void results_fail(Results *results, Error *err) {
  if (results->fault)
    error_free(err);
  else
    results->fault = err;
}

Error *results_take_fault(Results *results) {
  Error *err = results->fault;
  results->fault = NULL;
  return err;
}

static int check(Results *results, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
  ErrorCode code = status == SQLITE_CORRUPT || status == SQLITE_NOTADB ? ERROR_DAMAGED
                   : status == SQLITE_BUSY                             ? ERROR_TRANSIENT
                                                                       : ERROR_ENVIRONMENT;
  results_fail(results,
               error_new(code, "%s: %s", results->path, sqlite3_errmsg(results->connection)));
  return status;
}

static void execute(Results *results, const char *script) {
  if (!results->fault) check(results, sqlite3_exec(results->connection, script, NULL, NULL, NULL));
}

// A database without tables has version 0.
static void check_version(Results *results, int64_t version) {
  Error *err = version ? format_check(results->path, version, RESULTS_FORMAT) : NULL;
  // A newer database must stay untouched, and closing it would otherwise checkpoint its write-ahead
  // log.
  if (err) sqlite3_db_config(results->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
  results_fail(results, err);
}

static int64_t stored_version(Results *results) {
  int64_t version = sql_integer(SQL(results, "PRAGMA user_version"));
  check_version(results, version);
  return version;
}

// A write needs a large cache, since a record touches a page of the index for each series. Readers
// are quicker with the small default.
void results_begin_write(Results *results) {
  execute(results, "PRAGMA cache_size = -32000; BEGIN IMMEDIATE");
  stored_version(results);  // A newer tank may have migrated it while a server held it open.
}

Error *results_end_write(Results *results) {
  execute(results, "COMMIT");
  if (results->fault) sqlite3_exec(results->connection, "ROLLBACK", NULL, NULL, NULL);
  return results_take_fault(results);
}

static sqlite3_stmt *find_prepared(Results *results, const char *text) {
  for (size_t i = 0; i < results->prepared_count; i++)
    if (results->prepared[i].text == text) return results->prepared[i].statement;
  sqlite3_stmt *statement = NULL;
  if (check(results, sqlite3_prepare_v2(results->connection, text, -1, &statement, NULL)) ==
      SQLITE_OK)
    *ARENA_PUSH(results->arena, results->prepared, results->prepared_count) =
        (Prepared){text, statement};
  return statement;
}

Sql sql_prepare(Results *results, const char *text, const SqlValue *values) {
  sqlite3_stmt *statement = results->fault ? NULL : find_prepared(results, text);
  for (int i = 0; statement && values[i].type; i++) {
    const SqlValue *value = &values[i];
    check(results, value->type == SQLITE_INTEGER
                       ? sqlite3_bind_int64(statement, i + 1, value->integer)
                   : value->type == SQLITE_FLOAT
                       ? sqlite3_bind_double(statement, i + 1, value->number)
                       : sqlite3_bind_text(statement, i + 1, value->text, -1, SQLITE_STATIC));
  }
  return (Sql){results, statement};
}

static Bytes blob_of_member(Arena *arena, const Field *field, const void *base) {
  if (field->type == FIELD_BYTES) return FIELD_MEMBER(Bytes, field, base);
  if (field->type == FIELD_LOG) {
    const char *log = log_shorten(arena, FIELD_MEMBER(const char *, field, base));
    return log && *log ? gzip_compress(arena, bytes_of_string(log)) : (Bytes){0};
  }
  if (field_is_empty(field, base)) return (Bytes){0};
  if (field->type == FIELD_NUMBERS)
    return (Bytes){FIELD_MEMBER(const uint8_t *, field, base),
                   FIELD_LENGTH(field, base) * sizeof(double)};
  json_t *value = json_in_arena(arena, field_to_json(field, base));
  Bytes text = bytes_of_string(json_format(arena, value, JSON_COMPACT | JSON_REAL_PRECISION(6)));
  return text.size > MAX_PLAIN_LIST_BYTES ? gzip_compress(arena, text) : text;
}

static int bind_member(sqlite3_stmt *statement, int index, Arena *arena, const Field *field,
                       const void *base) {
  const char *text = NULL;
  switch (field->type) {
    case FIELD_WORDS:
    case FIELD_TEXT: text = FIELD_MEMBER(const char *, field, base); break;
    case FIELD_CHOICE: text = field->choice(FIELD_MEMBER(int, field, base)); break;
    case FIELD_OBJECT: {
      const json_t *object = FIELD_MEMBER(json_t *, field, base);
      if (object) text = json_format(arena, object, JSON_COMPACT);
      break;
    }
    case FIELD_INTEGER:
    case FIELD_COUNT:
    case FIELD_INDEX:
    case FIELD_TIME: {
      int64_t integer = field_get_integer(field, base);
      if (integer >= 0) return sqlite3_bind_int64(statement, index, integer);
      break;
    }
    case FIELD_NUMBER:
      return sqlite3_bind_double(statement, index, FIELD_MEMBER(double, field, base));
    case FIELD_FLAG: return sqlite3_bind_int(statement, index, FIELD_MEMBER(bool, field, base));
    case FIELD_LOG:
    case FIELD_BYTES:
    case FIELD_NUMBERS:
    case FIELD_STRUCT:
    case FIELD_LIST: {
      Bytes blob = blob_of_member(arena, field, base);
      if (blob.size)
        return sqlite3_bind_blob64(statement, index, blob.data, blob.size, SQLITE_STATIC);
    }
  }
  return sqlite3_bind_text(statement, index, text, -1, SQLITE_STATIC);
}

Sql sql_bind(Sql sql, Arena *arena, const Field *fields, const void *base) {
  for (int i = 1; i <= sqlite3_bind_parameter_count(sql.statement); i++) {
    const char *name = sqlite3_bind_parameter_name(sql.statement, i);
    if (!name || *name != ':') continue;
    const Field *field = field_find(fields, name + 1);
    assert(field);
    check(sql.results, bind_member(sql.statement, i, arena, field, base));
  }
  return sql;
}

// A statement that has no more rows is reset, so that none holds a lock between calls.
static bool step(Sql sql) {
  if (!sql.results->fault && check(sql.results, sqlite3_step(sql.statement)) == SQLITE_ROW)
    return true;
  sqlite3_reset(sql.statement);
  return false;
}

void sql_run(Sql sql) {
  while (step(sql)) continue;
}

int64_t sql_integer(Sql sql) {
  int64_t value = step(sql) ? sqlite3_column_int64(sql.statement, 0) : 0;
  sqlite3_reset(sql.statement);
  return value;
}

static Error *member_of_blob(Arena *arena, const Field *field, Bytes blob, void *base) {
  json_t *value;
  Error *err;
  if (field->type == FIELD_BYTES) {
    FIELD_MEMBER(Bytes, field, base) =
        (Bytes){arena_copy(arena, blob.data, blob.size, 1), blob.size};
  } else if (field->type == FIELD_NUMBERS) {
    FIELD_MEMBER(void *, field, base) = arena_copy(arena, blob.data, blob.size, 1);
    FIELD_LENGTH(field, base) = blob.size / sizeof(double);
  } else if (field->type == FIELD_LOG) {
    if ((err = gzip_expand(arena, blob, MAX_LOG_BYTES, &blob))) return err;
    FIELD_MEMBER(const char *, field, base) = (const char *)blob.data;
  } else {
    if (gzip_is(blob) && (err = gzip_expand(arena, blob, MAX_RECORD_BYTES, &blob))) return err;
    return json_parse(arena, field->name, blob, &value)
               ?: field_from_json(arena, field, value, base);
  }
  return NULL;
}

static Error *read_member(Arena *arena, const Field *field, sqlite3_value *value, void *base) {
  switch (field->type) {
    case FIELD_WORDS:
    case FIELD_TEXT:
      FIELD_MEMBER(const char *, field, base) =
          arena_strdup(arena, (const char *)sqlite3_value_text(value));
      return NULL;
    case FIELD_CHOICE:
      if (field_choose(field, (const char *)sqlite3_value_text(value), base)) return NULL;
      return error_new(ERROR_DAMAGED, "unknown %s \"%s\"", field->name, sqlite3_value_text(value));
    case FIELD_INTEGER:
    case FIELD_COUNT:
    case FIELD_INDEX:
    case FIELD_TIME: field_set_integer(field, base, sqlite3_value_int64(value)); return NULL;
    case FIELD_NUMBER: FIELD_MEMBER(double, field, base) = sqlite3_value_double(value); return NULL;
    case FIELD_FLAG: FIELD_MEMBER(bool, field, base) = sqlite3_value_int(value); return NULL;
    case FIELD_OBJECT:
    case FIELD_LOG:
    case FIELD_BYTES:
    case FIELD_NUMBERS:
    case FIELD_STRUCT:
    case FIELD_LIST: break;
  }
  const uint8_t *data = sqlite3_value_blob(value);
  return member_of_blob(arena, field, (Bytes){data, (size_t)sqlite3_value_bytes(value)}, base);
}

void *sql_rows(Sql sql, Arena *arena, const Field *fields, size_t size, size_t *out_count) {
  const Field *columns[MAX_COLUMNS];
  int column_count = sqlite3_column_count(sql.statement);
  assert(column_count <= MAX_COLUMNS);
  for (int i = 0; i < column_count; i++)
    columns[i] = field_find(fields, sqlite3_column_name(sql.statement, i));
  void *blank = arena_alloc(arena, 1, size), *rows = NULL;
  fields_clear(fields, blank);

  *out_count = 0;
  // Rows are large, and a run has thousands. They grow with realloc, since an arena would keep
  // every outgrown copy.
  for (size_t capacity = 0; step(sql); ++*out_count) {
    if (*out_count == capacity) rows = memory_resize(rows, capacity = 2 * capacity + 1, size);
    void *row = memcpy((char *)rows + *out_count * size, blank, size);
    for (int i = 0; i < column_count; i++) {
      sqlite3_value *value = sqlite3_column_value(sql.statement, i);
      if (!columns[i] || sqlite3_value_type(value) == SQLITE_NULL) continue;
      Error *err = error_wrap(read_member(arena, columns[i], value, row), "%s", sql.results->path);
      if (err) results_fail(sql.results, error_recode(err, ERROR_DAMAGED));
    }
  }
  arena_defer(arena, free, rows);
  if (sql.results->fault) *out_count = 0;
  return *out_count ? rows : NULL;
}

void *sql_row(Sql sql, Arena *arena, const Field *fields, size_t size) {
  size_t count;
  return sql_rows(sql, arena, fields, size, &count);
}

// Reads user_version straight from the file's header, since a query would create the write-ahead
// log's files. It uses SQLite's own descriptor, since closing another one would drop this process's
// locks.
static void check_header(Results *results) {
  enum { USER_VERSION_OFFSET = 60 };
  static const char magic[] = "SQLite format 3";
  char header[USER_VERSION_OFFSET + sizeof(uint32_t)];
  uint32_t version;
  sqlite3_file *file = NULL;
  sqlite3_file_control(results->connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
  if (file->pMethods->xRead(file, header, sizeof header, 0) != SQLITE_OK ||
      memcmp(header, magic, sizeof magic) != 0)
    return;
  memcpy(&version, header + USER_VERSION_OFFSET, sizeof version);
  check_version(results, (int32_t)be32toh(version));
}

static void forget_statements(Results *results) {
  for (size_t i = 0; i < results->prepared_count; i++)
    sqlite3_finalize(results->prepared[i].statement);
  results->prepared = NULL;
  results->prepared_count = 0;
}

// Replaces the connection with one to a temporary copy, which SQLite removes when it is closed.
static void switch_to_copy(Results *results) {
  sqlite3 *original = results->connection;
  forget_statements(results);
  if (check(results, sqlite3_open("", &results->connection)) == SQLITE_OK) {
    sqlite3_backup *backup = sqlite3_backup_init(results->connection, "main", original, "main");
    check(results, backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR);
    sqlite3_backup_finish(backup);
  }
  sqlite3_close(original);
}

// SQLite does not wait for the lock that this needs, and others may be opening the tank too.
static int set_journal(Results *results, const char *pragma, int timeout_ms) {
  enum { PAUSE_MS = 10 };
  int status;
  for (int waited_ms = 0;
       (status = sqlite3_exec(results->connection, pragma, NULL, NULL, NULL)) == SQLITE_BUSY &&
       waited_ms < timeout_ms;)
    waited_ms += sqlite3_sleep(PAUSE_MS);
  return status;
}

// A write-ahead log lets readers go on during a write, but its index is shared memory, so machines
// would overwrite each other's runs. A rollback journal needs only file locks. The choice is kept
// in the database, and so also binds a machine that has the folder on its own disk.
static void choose_journal(Results *results, bool is_networked) {
  enum { LEAVING_WAL_TIMEOUT_MS = 5000 };
  int64_t version = stored_version(results);
  if (results->fault || sqlite3_db_readonly(results->connection, "main")) return;
  if (!is_networked) {
    if (!version) set_journal(results, "PRAGMA journal_mode = WAL", BUSY_TIMEOUT_MS);
    return;
  }
  int status = set_journal(results, "PRAGMA journal_mode = DELETE", LEAVING_WAL_TIMEOUT_MS);
  if (status == SQLITE_BUSY)
    results_fail(results, error_new(ERROR_ENVIRONMENT,
                                    "%s is on a network file system, and another process has it "
                                    "open in a way that is not safe there; stop that process once, "
                                    "or set TANK_HOME to a folder on a local disk",
                                    results->path));
  check(results, status);
}

static Error *migrate(Results *results) {
  if (stored_version(results) == RESULTS_FORMAT || results->fault)
    return results_take_fault(results);
  results_begin_write(results);
  for (int64_t version = stored_version(results) + 1; !results->fault && version <= RESULTS_FORMAT;
       version++) {
    Arena *arena = results->arena;
    execute(results,
            embedded_text(arena_printf(arena, "nightly/history/schema_%d.sql", (int)version)));
    execute(results, arena_printf(arena, "PRAGMA user_version = %d", (int)version));
  }
  return results_end_write(results);
}

Error *results_open(const char *tank, Results **out_results) {
  Error *err = directory_make(tank);
  if (err) return err;
  Arena *arena = arena_create();
  Results *results = arena_alloc(arena, 1, sizeof *results);
  *results = (Results){.arena = arena, .path = path_join(arena, tank, "results.db")};

  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  bool is_temporary = !file_exists(results->path) && access(tank, W_OK) != 0;
  bool is_networked = directory_is_networked(tank);
  // On a network file system, processes open it one at a time. Two open connections would keep each
  // other from changing the journal mode.
  Arena *turn = arena_create();
  if (is_networked && access(tank, W_OK) == 0)
    results_fail(results, file_lock(turn, path_join(turn, tank, "results.lock")));
  if (is_temporary) flags |= SQLITE_OPEN_MEMORY;
  if (check(results, sqlite3_open_v2(results->path, &results->connection, flags, NULL)) ==
      SQLITE_OK) {
    // With its log files left in place, the database opens in a read-only folder too.
    sqlite3_file_control(results->connection, "main", SQLITE_FCNTL_PERSIST_WAL,
                         &(int){!is_networked});
    sqlite3_busy_timeout(results->connection, BUSY_TIMEOUT_MS);
    if (!is_temporary) check_header(results);
  }
  execute(results,
          "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
          "PRAGMA journal_size_limit = 0");
  // An older database that is read-only cannot be migrated in place, so a copy of it is.
  if (!results->fault && sqlite3_db_readonly(results->connection, "main") &&
      stored_version(results) < RESULTS_FORMAT) {
    switch_to_copy(results);
    is_temporary = true;
  }
  if (!is_temporary) choose_journal(results, is_networked);
  arena_destroy(turn);
  results_fail(results, migrate(results));
  if (is_temporary) execute(results, "PRAGMA query_only = ON");
  if ((err = results_take_fault(results)))
    results_close(results);
  else
    *out_results = results;
  return err;
}

void results_close(Results *results) {
  if (!results) return;
  forget_statements(results);
  sqlite3_close(results->connection);
  error_free(results->fault);
  arena_destroy(results->arena);
}
