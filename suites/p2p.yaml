name: p2p
description: Latency and bandwidth between two ranks, as OSU defines them
sweep:
  - workload: p2p
    op: [latency, bandwidth, bibandwidth]
    size: {from: 4, to: 4MiB, times: 2}
default_figures: false
figures:
  - name: latency
    title: Time of a message, with a line for each protocol range
    y: time_us
    where: op=latency
    fit: true
  - name: bandwidth
    title: Bandwidth between two ranks
    y: uni_gbps
    facet: op
    where: ['op=bandwidth,bibandwidth']
