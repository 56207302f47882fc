-- The results database, version 1. A later version is a further file that alters this one.
--
-- Results are appended run by run, so one run's lie together. The index `history` holds all that
-- charts and step detection need, so one series' lie together too. No page reads more than that.

CREATE TABLE runs (
  -- When its first record started, in milliseconds since 1970. This orders history.
  run INTEGER PRIMARY KEY,
  run_id TEXT NOT NULL UNIQUE,
  shard_count INTEGER NOT NULL,
  snapshot TEXT,
  labels TEXT,  -- A JSON object.
  baseline TEXT  -- Of a pre-merge run.
);

CREATE TABLE shards (
  run INTEGER NOT NULL REFERENCES runs,
  shard INTEGER NOT NULL,
  host TEXT,
  started INTEGER NOT NULL,
  finished INTEGER NOT NULL,
  PRIMARY KEY (run, shard)
) WITHOUT ROWID;

CREATE TABLE tallies (
  run INTEGER NOT NULL,
  shard INTEGER NOT NULL,
  outcome TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (run, shard, outcome)
) WITHOUT ROWID;

-- The work of the shards that have not reported.
CREATE TABLE awaited (
  run INTEGER NOT NULL,
  shard INTEGER NOT NULL,
  model TEXT NOT NULL,
  target TEXT NOT NULL,
  PRIMARY KEY (run, shard, model, target)
) WITHOUT ROWID;

CREATE TABLE series (
  series INTEGER PRIMARY KEY,
  model TEXT NOT NULL,
  "case" TEXT NOT NULL,
  target TEXT NOT NULL,
  latest INTEGER,  -- Its newest result in history,
  latest_run INTEGER,  -- and that result's run.
  UNIQUE (model, target, "case")
);

-- What many results share is written once.
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);

CREATE TABLE facts (
  facts INTEGER PRIMARY KEY,
  backend TEXT, build TEXT, flags TEXT, device TEXT, driver TEXT, environment TEXT, shapes TEXT,
  tolerance TEXT, timeout TEXT, host TEXT
);
CREATE INDEX facts_by_value ON facts (build, host, device, driver, flags);

CREATE TABLE results (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL,
  series INTEGER NOT NULL,
  shard INTEGER NOT NULL,
  in_history INTEGER NOT NULL,
  status TEXT NOT NULL,
  outcome TEXT NOT NULL,
  median_ms REAL,
  max_abs_error REAL,
  max_ratio REAL,
  compile_ms REAL,
  wall_ms REAL,
  dispatches INTEGER,
  device_bytes INTEGER,
  peak_bytes INTEGER,
  facts INTEGER NOT NULL,
  artifact_text INTEGER,
  command_text INTEGER,
  expected TEXT,
  reason TEXT,
  message TEXT,
  samples_ms BLOB,  -- Little-endian doubles.
  UNIQUE (run, series)
);
CREATE INDEX history ON results (series, in_history, run, outcome, status, median_ms, max_abs_error);

CREATE TABLE details (
  id INTEGER PRIMARY KEY REFERENCES results ON DELETE CASCADE,
  triage TEXT,
  log BLOB,  -- Gzipped.
  profile BLOB,  -- JSON, gzipped if it is long.
  reproducer BLOB  -- A zip file.
);

CREATE TABLE changes (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  series INTEGER NOT NULL,
  in_history INTEGER NOT NULL,
  kind TEXT NOT NULL,
  last_before INTEGER,  -- These four are runs.
  first_after INTEGER NOT NULL,
  found INTEGER NOT NULL,
  closed INTEGER,
  is_unexpected INTEGER NOT NULL,
  before REAL,
  after REAL,
  differences BLOB,
  note TEXT,
  regression AS (is_unexpected AND closed IS NULL AND note IS NULL),
  UNIQUE (series, kind, first_after)
);
CREATE INDEX changes_by_run ON changes (found);
CREATE INDEX open_changes ON changes (series, kind, first_after, last_before, found, before, after)
WHERE in_history AND regression;

-- Results and changes, with the names that they have in JSON.
CREATE VIEW trials AS
SELECT results.*, run_id, model, "case", target, backend, build, flags, device, driver, environment,
       shapes, tolerance, timeout, host, triage, log, profile, reproducer,
       (SELECT text FROM texts WHERE texts.id = artifact_text) AS artifact,
       (SELECT text FROM texts WHERE texts.id = command_text) AS command
FROM results
JOIN series USING (series)
LEFT JOIN runs USING (run)
LEFT JOIN facts USING (facts)
LEFT JOIN details USING (id);

CREATE VIEW named_changes AS
SELECT changes.*, model, "case", target,
       (SELECT run_id FROM runs WHERE run = last_before) AS run_before,
       (SELECT run_id FROM runs WHERE run = first_after) AS run_after,
       old.id AS result_before, old.status AS status_before,
       new.id AS result_after, new.status AS status_after, new.message
FROM changes
CROSS JOIN series USING (series)
CROSS JOIN results AS new ON new.run = first_after AND new.series = changes.series
LEFT JOIN results AS old ON old.run = last_before AND old.series = changes.series;
