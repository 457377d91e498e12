name: health
description: Latency and bandwidth between all pairs of ranks, for `diagnose`; give --set nodes=N
repeats: 2
timeout: 10m
sweep:
  - {workload: links, op: latency, size: 8}
  - {workload: links, op: bandwidth, size: 1MiB}
default_figures: false
