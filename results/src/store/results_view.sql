-- The `results` view. Its columns were released in this order, so new ones come last. Each suite
-- key that is not named here takes the place of the braces.
DROP VIEW IF EXISTS results;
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
       c.nodes AS nodes_asked, c.iters AS iters_asked, c.warmup AS warmup_asked,
       o.disturbed, o.pages_granted, o.core_latency_ns, o.over_ranks,
       c.pages, c.parameters, c.fields, c.layout, c.program, r.suite,
       o.transport{}
FROM outcomes o JOIN runs r ON r.id = o.run JOIN cases c ON c.id = o.case_id;
