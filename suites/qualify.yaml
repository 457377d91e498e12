name: qualify
description: Whether one MPI can replace another, on everything that an application calls
repeats: auto
budget: 10m
margin: 10%
sampling: 4ms
sign_off: true
# Libraries leave their eager protocol at 4 to 16 KiB, and their collectives change algorithms again
# above 64 KiB.
x-small: &small [8, 2KiB, 32KiB]
x-large: &large 512KiB
x-everywhere: &everywhere {ranks: [2, all], data: fresh}
sweep:
  - {workload: startup, op: all, ranks: [2, all]}
  - {workload: startup, op: init, threads: multiple, bind: none}
  - {<<: *everywhere, axis: [x, y, z], size: [16, 64, 128], scaling: weak, method: [datatype, packed]}
  - {<<: *everywhere, workload: collective, op: all, calls: [plain, persistent], size: *small}
  # On all ranks, the operations with a message for each rank would need too much memory at this size.
  - {workload: collective, op: all, calls: [plain, persistent], size: *large, data: fresh}
  - {<<: *everywhere, workload: collective, op: [bcast, reduce, allreduce, reduce_scatter_block], size: *large}
  - <<: *everywhere
    workload: collective
    op: [neighborhood_allgather, neighborhood_alltoall, neighborhood_alltoallv, neighborhood_alltoallw,
         ineighborhood_alltoall, ineighborhood_alltoallv, ineighborhood_alltoallw]
    topology: cartesian
    size: 2KiB
  # With all ranks, a single pair is the first rank and the last, which are as far apart as any.
  - <<: *everywhere
    workload: p2p
    op: all
    calls: [plain, persistent]
    size: [*small, *large]
    exclude:
      - op: threaded_latency
      # Their windows of 64 fresh messages would take most of the time.
      - op: [bibandwidth, multi_bandwidth, put_bandwidth, put_bi_directional_bandwidth, get_bandwidth]
        size: *large
  # Bound to one core, its threads could only take turns.
  - {workload: p2p, op: threaded_latency, bind: none, size: *small, data: fresh}
  - <<: *everywhere
    workload: p2p
    op: [put_latency, get_latency, accumulate_latency]
    synchronization: [flush_local, lock, lock_all, fence, pscw]
    size: [8, 32KiB]
  - {<<: *everywhere, workload: p2p, op: [put_latency, get_latency], window_creation: create, size: [8, 32KiB]}
default_figures: false
