name: methods
description: Every way to move a halo on the host, against the copy floor
baseline: method=datatype
sweep:
  - ranks: 2
    axis: [x, y, z]
    size: {from: 32, to: 256, times: 2}
    data: [static, fresh]
    method: [datatype, packed, persistent, neighbor, put, partitioned, direct, auto, copy]
default_figures: false
figures:
  - name: methods
    title: Time of an exchange, by method
    y: time_us
    by: method
    facet: [mpi, data, axis]
