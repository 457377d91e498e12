name: tune-collectives
description: Every algorithm of the common collectives over the message size, for `tune --over algorithm`
budget: 4m
sampling: 4ms
x-all: &all {workload: collective, algorithm: all, ranks: all, data: fresh}
# `barrier` is left out. Its algorithm decides how evenly ranks leave it, and so changes what every benchmark
# that starts after one reports. `--set op=barrier` races it.
sweep:
  - {<<: *all, op: [allreduce, bcast, reduce, reduce_scatter_block], size: {from: 8, to: 2MiB, times: 4}}
  # These have a message of this size for each rank.
  - {<<: *all, op: [allgather, alltoall, gather, scatter], size: {from: 8, to: 128KiB, times: 4}}
default_figures: false
figures:
  - {name: allreduce, title: Time of an allreduce under each algorithm, y: time_us, by: algorithm, where: op=allreduce}
  - {name: bcast, title: Time of a broadcast under each algorithm, y: time_us, by: algorithm, where: op=bcast}
