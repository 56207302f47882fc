-- Version 2: bounds, kernel checks and cached compilations, and the split that a run's shards share.

ALTER TABLE runs ADD COLUMN split TEXT;  -- A digest of the assignments, once a record has given them.

ALTER TABLE facts ADD COLUMN "check" TEXT;

ALTER TABLE results ADD COLUMN cached INTEGER;
ALTER TABLE results ADD COLUMN bound_used REAL;  -- The most of any output, for tables.
ALTER TABLE results ADD COLUMN warning TEXT;
ALTER TABLE results ADD COLUMN kernel_check BLOB;  -- JSON.

ALTER TABLE details ADD COLUMN bounds BLOB;  -- JSON, gzipped if it is long.

DROP VIEW trials;
CREATE VIEW trials AS
SELECT results.*, run_id, model, "case", target, backend, build, flags, device, driver, environment,
       shapes, tolerance, timeout, host, "check", triage, log, profile, reproducer, bounds,
       (SELECT text FROM texts WHERE texts.id = artifact_text) AS artifact,
       (SELECT text FROM texts WHERE texts.id = command_text) AS command
FROM results
JOIN series USING (series)
LEFT JOIN runs USING (run)
LEFT JOIN facts USING (facts)
LEFT JOIN details USING (id);

-- Version 1 took records that called an `infra` result known, and counted their runs as passed.
CREATE TEMP TABLE excused AS
SELECT id, run FROM results WHERE status = 'infra' AND outcome IN ('known-failure', 'known-flake');
UPDATE results SET outcome = 'infra' WHERE id IN (SELECT id FROM excused);
DELETE FROM tallies WHERE run IN (SELECT run FROM excused);
INSERT INTO tallies
SELECT run, shard, outcome, count(*) FROM results WHERE run IN (SELECT run FROM excused)
GROUP BY run, shard, outcome;
DROP TABLE excused;
