-- Version 3: shaders, the features that they use, and results whose status is `compiled`.

-- A case has the same shaders night after night, until its model, tank or the driver changes.
CREATE TABLE shader_lists (
  shader_list INTEGER PRIMARY KEY AUTOINCREMENT,
  digest TEXT NOT NULL UNIQUE,
  shaders BLOB NOT NULL  -- JSON, gzipped if it is long.
);

ALTER TABLE results ADD COLUMN shader_list INTEGER;  -- Which may have been pruned.
ALTER TABLE results ADD COLUMN offered_text INTEGER;  -- The device's features,
ALTER TABLE results ADD COLUMN used_text INTEGER;  -- and those of all the result's shaders.

DROP VIEW trials;
CREATE VIEW trials AS
SELECT results.*, run_id, model, "case", target, backend, build, flags, device, driver, environment,
       shapes, tolerance, timeout, host, "check", triage, log, profile, reproducer, bounds,
       (SELECT text FROM texts WHERE texts.id = artifact_text) AS artifact,
       (SELECT text FROM texts WHERE texts.id = command_text) AS command,
       (SELECT text FROM texts WHERE texts.id = offered_text) AS device_features,
       (SELECT shaders FROM shader_lists WHERE shader_list = results.shader_list) AS shaders
FROM results
JOIN series USING (series)
LEFT JOIN runs USING (run)
LEFT JOIN facts USING (facts)
LEFT JOIN details USING (id);
