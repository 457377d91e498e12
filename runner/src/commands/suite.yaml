# What to measure. `halobench plan suite.yaml` shows the cases, and `halobench schema` every key.
name: my-suite
repeats: 5        # independent launches of every case; `compare` is at its best from 10
timeout: 60s      # for one case

sweep:            # each block is the product of its keys, and the blocks are joined
  - ranks: 2
    axis: [x, y, z]                       # also: faces, all
    size: {from: 32, to: 256, times: 2}   # cells along an edge; or a list such as [64, 512x256x64]
    halo: 1
    backend: host                         # also: cuda, hip
    method: [datatype, auto]              # what most codes do, and the best that halobench finds

  # - workload: p2p                       # also: jacobi, collective, spawn
  #   op: [latency, bandwidth]
  #   size: {from: 8, to: 4MiB, times: 8}
