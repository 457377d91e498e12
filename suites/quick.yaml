name: quick
description: A first look at every MPI build, in about a minute
repeats: auto
budget: 50s
sweep:
  - ranks: 2
    axis: [x, y, z]
    size: {from: 32, to: 256, times: 2}
    method: [datatype, direct]
