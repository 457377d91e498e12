-- How often an application makes the call that a case stands for. Cases with the same `call` are
-- variants of one call.
ALTER TABLE planned_cases ADD COLUMN weight REAL;
ALTER TABLE planned_cases ADD COLUMN call INTEGER;
ALTER TABLE runs ADD COLUMN application_s REAL;

-- Only nccl-tests prints `algbw_gbps`. Its options become the key `enqueue`, which gets its column later.
UPDATE cases SET parameters = json_remove(json_set(coalesce(parameters, '{}'), '$.enqueue', CASE
    WHEN parameters ->> 'calls' = 'blocking' THEN 'single'
    WHEN parameters ->> 'graph' IS NULL THEN 'stream'
    ELSE 'graph' END), '$.graph', '$.calls')
WHERE id IN (SELECT case_id FROM outcomes JOIN outcome_metrics ON result = id WHERE name = 'algbw_gbps');
