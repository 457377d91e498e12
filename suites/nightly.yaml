name: nightly
description: A steady set of halos and of each family of operations, for `check` to watch
repeats: 5
timeout: 2m
sweep:
  - ranks: [2, 8]
    axis: [x, y, z, faces]
    size: {from: 64, to: 512, times: 2}
    halo: [1, 2]
    method: [datatype, packed]
  - workload: p2p
    op: [latency, bandwidth]
    size: [8, 4KiB, 1MiB]
    data: [static, fresh]
  - workload: collective
    op: allreduce
    ranks: [2, 8]
    size: [8, 1MiB]
    data: [static, fresh]
  # One cheap representative of each other family that `qualify` has.
  - {workload: startup, op: [init, comm_dup]}
  - {workload: p2p, op: [put_latency, get_latency, multi_bandwidth], size: [8, 32KiB], data: fresh}
  - {workload: collective, op: [iallreduce, ineighborhood_alltoall], size: [8, 32KiB], data: fresh}
  - {workload: collective, op: bcast, calls: persistent, size: 32KiB, data: fresh}
default_figures: false
figures:
  - name: halos
    title: Time of a halo exchange
    y: time_us
    by: [method, mpi]
    facet: [ranks, axis]
    where: [workload=halo, halo=1]
  - name: messages
    title: Time of a message
    y: time_us
    facet: op
    where: [data=fresh, 'op=latency,bandwidth']
