-- `p2p` and `collective` gain the key `data`. Until now they, and other tools' rows, sent static data.
UPDATE cases SET data = 'static'
WHERE data IS NULL AND size IS NOT NULL AND workload IN ('halo', 'p2p', 'collective');

-- Their method was null where it is `mpi`.
UPDATE cases SET method = 'mpi' WHERE method IS NULL AND workload IN ('p2p', 'collective');

-- Format 1 did not record that halobench's own collectives take the slowest rank's time.
UPDATE outcomes SET over_ranks = 'slowest'
WHERE over_ranks IS NULL AND status = 'ok' AND planned_case IS NULL AND launch IS NOT NULL
  AND case_id IN (SELECT id FROM cases WHERE workload = 'collective');

-- `suite` becomes a key of runs. A program's own key of that name gets a prefix.
UPDATE cases SET parameters = json_remove(json_set(parameters, '$."program.suite"', parameters ->> 'suite'), '$.suite')
WHERE parameters ->> 'suite' IS NOT NULL;

-- The MPI builds of a run keep the order of its site file, as its cases keep that of its suite.
ALTER TABLE planned_mpis ADD COLUMN position INTEGER;
UPDATE planned_mpis SET position = (SELECT j.id FROM runs r, json_each(r.settings, '$.site.mpi') j WHERE r.id = run AND j.key = mpi);

-- `accept` also acknowledges that a point is `missing`, `failing` or `wrong`, at the last run that has it.
ALTER TABLE accepted_points ADD COLUMN acknowledged TEXT;

-- The settings that `resume` reads get today's names, and the fields that format 1 lacked.
UPDATE runs SET settings = json_remove(json_set(settings, '$.venue.job', settings -> '$.venue.slurm'), '$.venue.slurm')
WHERE settings ->> 'venue' IS NOT NULL;
UPDATE runs SET settings = json_remove(
    json_insert(settings, '$.allocation', settings -> 'venue', '$.programs', json('{}'), '$.expect', json('[]'), '$.job_logs', json('[]'),
                '$.site.batch', json((SELECT json_group_object(key, json(value)) FROM json_each(settings, '$.site')
                                      WHERE key IN ('slurm', 'pbs') AND (value ->> 'options' <> '[]' OR value ->> 'chunk' IS NOT NULL)))),
    '$.venue', '$.site.slurm', '$.site.pbs')
WHERE settings IS NOT NULL;

-- The limit is that of `Disturbance::of_core_latency`.
UPDATE outcomes SET disturbed = coalesce(disturbed || '; ', '') || 'the ranks'' cores did not run at the same time'
WHERE core_latency_ns > 20000;

-- These functions are defined in migration.rs. The settings come first, because they tell which values
-- to mask in the rest.
UPDATE runs SET settings = mask_settings(settings) WHERE settings IS NOT NULL;
UPDATE runs SET command = mask(command), suite_text = mask(suite_text);
UPDATE launches SET command = mask(command) WHERE command <> mask(command);
UPDATE launch_facts SET value = mask_fact(name, value) WHERE value <> mask_fact(name, value);
UPDATE outcomes SET reason = mask(reason) WHERE reason <> mask(reason);
UPDATE outcome_retries SET reason = mask(reason);

-- In a table without rowids whose key is not its first columns, the `integrity_check` of SQLite 3.40
-- reports NULLs that are not there.
CREATE TABLE old AS SELECT * FROM outcome_metrics;
DROP TABLE outcome_metrics;
CREATE TABLE outcome_metrics (
    result INTEGER NOT NULL REFERENCES outcomes ON DELETE CASCADE,
    name TEXT NOT NULL, rank INTEGER NOT NULL DEFAULT -1, peer INTEGER NOT NULL DEFAULT -1,
    value REAL NOT NULL, unit TEXT NOT NULL, higher_is_better INTEGER,
    PRIMARY KEY (result, name, rank, peer)
) WITHOUT ROWID;
INSERT INTO outcome_metrics SELECT result, name, rank, peer, value, unit, higher_is_better FROM old
WHERE result IN (SELECT id FROM outcomes);
DROP TABLE old;
