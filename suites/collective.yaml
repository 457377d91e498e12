name: collective
description: Every collective operation over the message size
x-sizes: &sizes {from: 8, to: 2MiB, times: 8}
sweep:
  - {workload: collective, op: all, size: *sizes}
  - {workload: collective, op: [ialltoallv, gatherv, allgatherv], counts: uneven, size: *sizes}
default_figures: false
figures:
  - name: collectives
    title: Time of the common collectives
    y: time_us
    facet: op
    where: ['op=allreduce,reduce,bcast,reduce_scatter_block,scan,gather,scatter,allgather,alltoall']
  - name: nonblocking
    title: Blocking against nonblocking calls
    y: time_us
    by: op
    facet: mpi
    where: ['op=allreduce,iallreduce,bcast,ibcast,alltoall,ialltoall']
  - name: all-collectives
    title: Every collective at 4 KiB
    x: op
    y: time_us
    where: [size=4KiB, counts!=uneven]
