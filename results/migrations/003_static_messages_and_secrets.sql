-- `p2p` and `collective` gain the key `data`. Until now they, and other tools' rows, sent static data.
UPDATE cases SET data = 'static'
WHERE data IS NULL AND size IS NOT NULL AND workload IN ('halo', 'p2p', 'collective');

-- The limit is that of `cores_took_turns`.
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
