-- Released migrations never change. Add a file for each new format, and list it in database.rs.

PRAGMA application_id = 1212238914;

CREATE TABLE runs (
    id         INTEGER PRIMARY KEY,
    uid        TEXT NOT NULL UNIQUE, -- the same in every database that holds this run
    label      TEXT,
    machine    TEXT NOT NULL,
    started    TEXT NOT NULL,
    suite      TEXT NOT NULL,        -- the suite's name, or the imported file's
    suite_text TEXT,
    command    TEXT,
    version    TEXT,                 -- of halobench
    repeats    INTEGER,              -- null for an import, which has no plan
    settings   TEXT                  -- JSON: the site and limits that `resume` needs
);
CREATE INDEX runs_by_time ON runs (started);

-- What was asked for. A key that makes no difference to a case is null.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    workload TEXT NOT NULL, op TEXT, reduce TEXT, problem TEXT, backend TEXT,
    ranks INTEGER, nodes INTEGER, ranks_per_node INTEGER, bind TEXT, threads TEXT,
    axis TEXT, grid TEXT, dims INTEGER, periodic INTEGER, scaling TEXT, dtype TEXT,
    halo INTEGER, data TEXT, size INTEGER, method TEXT, route TEXT, overlap INTEGER,
    tile INTEGER, "order" TEXT, hosts TEXT, iters INTEGER, warmup INTEGER, shape TEXT
);

-- A run's plan is every planned case, under every planned MPI, `repeats` times.
CREATE TABLE planned_cases (
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    case_id  INTEGER NOT NULL REFERENCES cases,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE TABLE planned_mpis (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    mpi TEXT NOT NULL,
    PRIMARY KEY (run, mpi)
) WITHOUT ROWID;

CREATE TABLE launches (
    id      INTEGER PRIMARY KEY,
    run     INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    mpi     TEXT NOT NULL,
    started TEXT NOT NULL,
    command TEXT NOT NULL,
    log     TEXT NOT NULL,
    UNIQUE (run, mpi, started)
);

CREATE TABLE launch_facts (
    launch INTEGER NOT NULL REFERENCES launches ON DELETE CASCADE,
    name   TEXT NOT NULL,
    value  TEXT NOT NULL,
    PRIMARY KEY (launch, name)
) WITHOUT ROWID;

CREATE TABLE outcomes (
    id      INTEGER PRIMARY KEY,
    run     INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    case_id INTEGER NOT NULL REFERENCES cases,
    mpi     TEXT NOT NULL,
    repeat  INTEGER NOT NULL,
    launch  INTEGER REFERENCES launches DEFERRABLE INITIALLY DEFERRED,
    status  TEXT NOT NULL,
    reason  TEXT,
    mpi_version TEXT, chosen TEXT, threads_granted TEXT, oversubscribed INTEGER,
    nodes INTEGER, iters INTEGER, warmup INTEGER,
    send_bytes INTEGER, send_bytes_min INTEGER,
    remote_faces INTEGER, self_faces INTEGER, offnode_faces INTEGER,
    time_us REAL, uni_gbps REAL, duplex_gbps REAL,
    UNIQUE (run, case_id, mpi, repeat),
    CHECK (status = 'ok' OR (reason IS NOT NULL AND time_us IS NULL))
);
CREATE INDEX outcomes_by_status ON outcomes (run, status);

CREATE TABLE outcome_metrics (
    result INTEGER NOT NULL REFERENCES outcomes ON DELETE CASCADE,
    name   TEXT NOT NULL,
    value  REAL NOT NULL,
    unit   TEXT NOT NULL,
    PRIMARY KEY (result, name)
) WITHOUT ROWID;

-- Apart from `outcomes`, so that a scan of those does not read the samples.
CREATE TABLE outcome_samples (
    result   INTEGER PRIMARY KEY REFERENCES outcomes ON DELETE CASCADE,
    times_us TEXT NOT NULL -- a JSON array
);

CREATE VIEW results AS
SELECT o.id, o.run, r.label, r.machine, r.started, o.mpi, o.mpi_version,
       c.workload, c.op, c.reduce, c.problem, c.backend,
       c.ranks, coalesce(o.nodes, c.nodes) AS nodes, c.ranks_per_node, c.bind, c.threads,
       c.axis, c.grid, c.dims, c.periodic, c.scaling, c.dtype, c.halo, c.data,
       c.size, c.shape, c.method, c.route, c.overlap, c.tile, c."order", c.hosts,
       coalesce(o.iters, c.iters) AS iters, coalesce(o.warmup, c.warmup) AS warmup,
       o.repeat, o.status, o.reason,
       o.send_bytes, o.send_bytes_min, o.remote_faces, o.self_faces, o.offnode_faces,
       o.time_us, o.uni_gbps, o.duplex_gbps,
       o.chosen, o.threads_granted, o.oversubscribed,
       c.nodes AS nodes_asked, c.iters AS iters_asked, c.warmup AS warmup_asked
FROM outcomes o JOIN runs r ON r.id = o.run JOIN cases c ON c.id = o.case_id;

CREATE VIEW metrics AS SELECT result, name, value, unit FROM outcome_metrics;

CREATE VIEW samples AS
SELECT s.result, j.key + 1 AS iteration, j.value AS time_us
FROM outcome_samples s, json_each(s.times_us) j;

CREATE VIEW provenance AS
SELECT o.id AS result, o.run, o.mpi, f.name, f.value
FROM outcomes o JOIN launch_facts f ON f.launch = o.launch;
