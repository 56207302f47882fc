-- Version 4: cases of steps, and the binaries, layers and variables that a result ran with.

ALTER TABLE results ADD COLUMN step INTEGER;  -- The one that failed.
ALTER TABLE results ADD COLUMN prompt_ms REAL;
ALTER TABLE results ADD COLUMN token_ms REAL;

DROP INDEX history;
CREATE INDEX history ON results (
  series, in_history, run, outcome, status, median_ms, max_abs_error, prompt_ms, token_ms
);

ALTER TABLE facts ADD COLUMN layers TEXT;
ALTER TABLE facts ADD COLUMN variables TEXT;  -- A JSON object, as is the next.
ALTER TABLE facts ADD COLUMN binaries TEXT;

DROP VIEW trials;
CREATE VIEW trials AS
SELECT results.*, run_id, model, "case", target, backend, build, flags, device, driver, environment,
       shapes, tolerance, timeout, host, "check", layers, variables, binaries,
       triage, log, profile, reproducer, bounds,
       (SELECT text FROM texts WHERE texts.id = artifact_text) AS artifact,
       (SELECT text FROM texts WHERE texts.id = command_text) AS command,
       (SELECT text FROM texts WHERE texts.id = offered_text) AS device_features,
       (SELECT shaders FROM shader_lists WHERE shader_list = results.shader_list) AS shaders
FROM results
JOIN series USING (series)
LEFT JOIN runs USING (run)
LEFT JOIN facts USING (facts)
LEFT JOIN details USING (id);

-- Two times of one case can now change in one run. SQLite cannot alter a constraint, so the table
-- is made anew.
DROP VIEW named_changes;
ALTER TABLE changes RENAME TO old_changes;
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
  measure TEXT NOT NULL,  -- The column of `results` that changed.
  regression AS (is_unexpected AND closed IS NULL AND note IS NULL),
  UNIQUE (series, measure, first_after, kind)
);
INSERT INTO changes
SELECT id, series, in_history, kind, last_before, first_after, found, closed, is_unexpected, before,
       after, differences, note,
       CASE WHEN kind IN ('slower', 'faster') THEN 'median_ms'
            WHEN kind IN ('less-accurate', 'more-accurate') THEN 'max_abs_error'
            ELSE 'status' END
FROM old_changes;

-- Users hold ids, so that of a deleted change must not come back.
DELETE FROM sqlite_sequence WHERE name = 'changes';
UPDATE sqlite_sequence SET name = 'changes' WHERE name = 'old_changes';
DROP TABLE old_changes;

CREATE INDEX changes_by_run ON changes (found);
CREATE INDEX open_changes
ON changes (series, kind, first_after, last_before, found, before, after, measure)
WHERE in_history AND regression;

CREATE VIEW named_changes AS
SELECT changes.*, model, "case", target,
       (SELECT run_id FROM runs WHERE run = last_before) AS run_before,
       (SELECT run_id FROM runs WHERE run = first_after) AS run_after,
       old.id AS result_before, old.status AS status_before,
       new.id AS result_after, new.status AS status_after, new.message, new.step
FROM changes
CROSS JOIN series USING (series)
CROSS JOIN results AS new ON new.run = first_after AND new.series = changes.series
LEFT JOIN results AS old ON old.run = last_before AND old.series = changes.series;
