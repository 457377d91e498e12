ALTER TABLE cases ADD COLUMN pages TEXT;
ALTER TABLE outcomes ADD COLUMN pages_granted TEXT;
ALTER TABLE outcomes ADD COLUMN disturbed TEXT;
ALTER TABLE outcomes ADD COLUMN core_latency_ns REAL;
ALTER TABLE outcomes ADD COLUMN over_ranks TEXT;

-- Format 1 always asked for huge pages, so its own host cases become `huge`. Nobody knows the pages
-- of imported rows. Where those share a case with measured ones, they move to a copy of it.
CREATE TEMP TABLE measured_cases AS
SELECT id, id + (SELECT max(id) FROM cases) AS copy FROM cases
WHERE backend = 'host' AND id IN (SELECT case_id FROM planned_cases);

CREATE TEMP TABLE imported_rows AS
SELECT o.id, m.copy FROM outcomes o JOIN measured_cases m ON m.id = o.case_id
WHERE o.run IN (SELECT id FROM runs WHERE repeats IS NULL);

CREATE TEMP TABLE copies AS
SELECT * FROM cases WHERE id IN (SELECT id FROM measured_cases WHERE copy IN (SELECT copy FROM imported_rows));
UPDATE copies SET id = id + (SELECT max(id) FROM cases);
INSERT INTO cases SELECT * FROM copies;
UPDATE outcomes SET case_id = i.copy FROM imported_rows i WHERE i.id = outcomes.id;
UPDATE cases SET pages = 'huge' WHERE id IN (SELECT id FROM measured_cases);
DROP TABLE measured_cases;
DROP TABLE imported_rows;
DROP TABLE copies;

-- Data that travels one way at a time has no duplex rate.
UPDATE outcomes SET duplex_gbps = NULL
WHERE duplex_gbps IS NOT NULL AND case_id IN (
    SELECT id FROM cases
    WHERE workload = 'p2p' AND op NOT GLOB '*bi_directional*'
      AND replace(op, 'multi_', '') NOT IN ('bibandwidth', 'biband', 'pingping', 'sendrecv', 'exchange'));

UPDATE outcomes SET disturbed = 'oversubscribed' WHERE oversubscribed AND status = 'ok';

-- A `wrong` row is never replaced. Later attempts at the same case, MPI and repeat are kept here.
CREATE TABLE outcome_retries (
    result    INTEGER NOT NULL REFERENCES outcomes ON DELETE CASCADE,
    attempt   INTEGER NOT NULL, -- the `wrong` row itself is attempt 1
    launch    INTEGER,
    status    TEXT NOT NULL,
    reason    TEXT,
    time_us   REAL,
    disturbed TEXT,
    metrics   TEXT NOT NULL,    -- JSON, as is the next
    times_us  TEXT NOT NULL,
    PRIMARY KEY (result, attempt)
) WITHOUT ROWID;

-- The number of a deleted run is never given out again. A run that was deleted earlier is known by
-- the rows that it left behind.
CREATE TABLE deleted_runs (id INTEGER PRIMARY KEY);
INSERT INTO deleted_runs
SELECT run FROM outcomes UNION SELECT run FROM launches UNION SELECT run FROM planned_mpis
EXCEPT SELECT id FROM runs;

-- A measurement gains its better direction and its scope. `rank` and `peer` are -1 where it is not
-- of one rank or of a pair.
DROP VIEW metrics;
ALTER TABLE outcome_metrics RENAME TO old_metrics;
CREATE TABLE outcome_metrics (
    result INTEGER NOT NULL REFERENCES outcomes ON DELETE CASCADE,
    name TEXT NOT NULL, value REAL NOT NULL, unit TEXT NOT NULL, higher_is_better INTEGER,
    rank INTEGER NOT NULL DEFAULT -1, peer INTEGER NOT NULL DEFAULT -1,
    PRIMARY KEY (result, name, rank, peer)
) WITHOUT ROWID;
-- What earlier deletions left of a row would pass to the next row with its number, so it goes.
INSERT INTO outcome_metrics
SELECT *, CASE WHEN unit = 'us' THEN 0 WHEN unit = '%' OR unit LIKE '%/s' THEN 1 END, -1, -1
FROM old_metrics WHERE result IN (SELECT id FROM outcomes);
DELETE FROM outcome_samples WHERE result NOT IN (SELECT id FROM outcomes);
DROP TABLE old_metrics;
CREATE VIEW metrics AS SELECT result, name, value, unit FROM outcome_metrics WHERE rank < 0;

CREATE VIEW retries AS
SELECT result, attempt, status, reason, time_us, disturbed FROM outcome_retries;

-- The open keys of a case, as a JSON object with text values.
ALTER TABLE cases ADD COLUMN parameters TEXT;
CREATE VIEW parameters AS
SELECT o.id AS result, j.key AS name, j.value FROM outcomes o JOIN cases c ON c.id = o.case_id, json_each(c.parameters) j;

-- A program that prints a table gives many rows for one case of the plan. Each of them names it.
ALTER TABLE outcomes ADD COLUMN planned_case INTEGER REFERENCES cases;
CREATE INDEX outcomes_by_planned_case ON outcomes (run, planned_case, mpi, repeat) WHERE planned_case IS NOT NULL;

-- JSON: the budget and the progress of a run whose results decide its repeats.
ALTER TABLE runs ADD COLUMN adaptive TEXT;

-- The points whose reference for `check` is their level in the run `run`.
CREATE TABLE accepted_points (
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    case_id  INTEGER NOT NULL REFERENCES cases,
    mpi      TEXT NOT NULL,
    accepted TEXT NOT NULL, -- when `accept` was called
    note     TEXT,
    PRIMARY KEY (run, accepted, case_id, mpi)
) WITHOUT ROWID;
CREATE VIEW accepted AS SELECT run, accepted, note, count(*) AS points FROM accepted_points GROUP BY 1, 2, 3;

-- The host of a launch's rank is that of the last row whose `first_rank` is not above it.
CREATE TABLE launch_hosts (
    launch     INTEGER NOT NULL REFERENCES launches ON DELETE CASCADE,
    first_rank INTEGER NOT NULL,
    host       TEXT NOT NULL,
    PRIMARY KEY (launch, first_rank)
) WITHOUT ROWID;

CREATE VIEW rank_times AS
SELECT result, rank,
       (SELECT host FROM launch_hosts WHERE launch = o.launch AND first_rank <= rank ORDER BY first_rank DESC) AS host,
       value AS time_us
FROM outcome_metrics JOIN outcomes o ON o.id = result WHERE name = 'time_us' AND rank >= 0 AND peer < 0;

CREATE VIEW links AS
SELECT result, rank, peer,
       (SELECT host FROM launch_hosts WHERE launch = o.launch AND first_rank <= rank ORDER BY first_rank DESC) AS host,
       (SELECT host FROM launch_hosts WHERE launch = o.launch AND first_rank <= peer ORDER BY first_rank DESC) AS peer_host,
       value AS time_us,
       (SELECT value FROM outcome_metrics a WHERE (a.result, a.name, a.rank, a.peer) = (m.result, 'alone_us', m.rank, m.peer)) AS alone_us
FROM outcome_metrics m JOIN outcomes o ON o.id = result WHERE name = 'time_us' AND peer >= 0;

-- The sqlite3 shell ignores foreign keys unless told otherwise, so triggers do their work.
CREATE TRIGGER run_deleted AFTER DELETE ON runs BEGIN
    INSERT INTO deleted_runs VALUES (old.id);
    DELETE FROM outcomes WHERE run = old.id;
    DELETE FROM launch_facts WHERE launch IN (SELECT id FROM launches WHERE run = old.id);
    DELETE FROM launch_hosts WHERE launch IN (SELECT id FROM launches WHERE run = old.id);
    DELETE FROM launches WHERE run = old.id;
    DELETE FROM planned_cases WHERE run = old.id;
    DELETE FROM planned_mpis WHERE run = old.id;
    DELETE FROM accepted_points WHERE run = old.id;
END;

CREATE TRIGGER outcome_deleted AFTER DELETE ON outcomes BEGIN
    DELETE FROM outcome_metrics WHERE result = old.id;
    DELETE FROM outcome_samples WHERE result = old.id;
    DELETE FROM outcome_retries WHERE result = old.id;
END;

-- cases.rs makes it again, with a column for every key.
DROP VIEW results;
