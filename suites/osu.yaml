name: osu
description: The counterparts of OSU's MPI tests with its defaults, to compare with its imported logs
x-sizes: &sizes {from: 8, to: 1MiB, times: 2}
x-reductions: &reductions [reduce, allreduce, reduce_scatter, reduce_scatter_block,
                           ireduce, iallreduce, ireduce_scatter, ireduce_scatter_block]
sweep:
  - {workload: startup, op: init}
  - {workload: p2p, op: all, size: *sizes, exclude: {op: [get_accumulate_latency, fetch_and_op_latency, compare_and_swap_latency]}}
  - {workload: p2p, op: [latency, bandwidth, bibandwidth], calls: persistent, size: *sizes}
  - {workload: p2p, op: get_accumulate_latency, window_creation: create, size: *sizes}
  - {workload: p2p, op: [fetch_and_op_latency, compare_and_swap_latency], size: 1}
  - {workload: collective, op: *reductions, dtype: i32, size: *sizes}
  - workload: collective
    op: all
    dtype: i8
    size: *sizes
    exclude: [{op: *reductions}, {op: [scan, iscan, exscan, iexscan, sendrecv_replace]}]
default_figures: false
figures:
  - name: latency
    title: Latency between two ranks
    y: time_us
    facet: op
    where: ['op=latency,put_latency,get_latency', calls!=persistent]
  - name: bandwidth
    title: Bandwidth between two ranks
    y: uni_gbps
    facet: op
    where: ['op=bandwidth,bibandwidth,put_bandwidth,get_bandwidth', calls!=persistent]
  - name: collectives
    title: Time of the common collectives
    y: time_us
    by: mpi
    facet: op
    where: ['op=allreduce,reduce,bcast,gather,allgather,alltoall']
