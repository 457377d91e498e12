-- `p2p` and `collective` gain the key `data`. Until now they, and other tools' rows, sent static data.
UPDATE cases SET data = 'static'
WHERE data IS NULL AND size IS NOT NULL AND workload IN ('halo', 'p2p', 'collective');
