name: nightly
description: A steady set of halo and wire-speed points for `check` to watch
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
