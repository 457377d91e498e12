name: quick
description: A first look at every MPI build, in well under a minute
repeats: 3
sweep:
  - ranks: 2
    axis: [x, y, z]
    size: {from: 32, to: 256, times: 2}
    method: [datatype, direct]
