name: collective
description: Every collective operation over the message size
sweep:
  - workload: collective
    op: [barrier, bcast, allreduce, alltoall, ialltoallv, gatherv, allgatherv, sendrecv_replace]
    size: {from: 8, to: 2MiB, times: 8}
