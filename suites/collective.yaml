name: collective
description: Every collective operation over the message size
x-sizes: &sizes {from: 8, to: 2MiB, times: 8}
sweep:
  - {workload: collective, op: all, size: *sizes}
  - {workload: collective, op: [ialltoallv, gatherv, allgatherv], counts: uneven, size: *sizes}
