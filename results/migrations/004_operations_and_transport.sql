ALTER TABLE outcomes ADD COLUMN transport TEXT;

-- Until now halobench's own `gatherv`, `allgatherv` and `ialltoallv` had uneven counts. Only its own
-- rows have a thread level. Other tools' counts are equal, and their reductions add.
ALTER TABLE cases ADD COLUMN counts;
UPDATE cases SET counts = iif(threads NOT NULL AND op IN ('gatherv', 'allgatherv', 'ialltoallv'), 'uneven', 'equal')
WHERE workload = 'collective' AND ltrim(op, 'i') IN (
    'reduce_scatter', 'gatherv', 'scatterv', 'allgatherv', 'alltoallv', 'alltoallw',
    'neighborhood_allgatherv', 'neighborhood_alltoallv', 'neighborhood_alltoallw');
UPDATE cases SET reduce = 'sum'
WHERE workload = 'collective' AND reduce IS NULL AND parameters ->> 'redop' IS NULL
  AND ltrim(op, 'i') IN ('reduce', 'allreduce', 'reduce_scatter', 'reduce_scatter_block', 'scan', 'exscan');
UPDATE cases SET parameters = json_remove(json_set(parameters, '$."program.counts"', parameters ->> 'counts'), '$.counts')
WHERE workload <> 'program' AND parameters ->> 'counts' IS NOT NULL;
