name: spawn
description: The time to spawn ranks and to merge with them
timeout: 30s
sweep:
  - workload: spawn
    ranks: [2, 4]
default_figures: false
