name: p2p
description: Latency and bandwidth between two ranks, as OSU defines them
sweep:
  - workload: p2p
    op: [latency, bandwidth, bibandwidth]
    size: {from: 4, to: 4MiB, times: 4}
