name: compare-mpi
description: The exchanges that MPI itself makes, repeated until `compare` has its verdicts
repeats: auto
budget: 4m
sweep:
  - ranks: 2
    axis: [x, y, z]
    size: {from: 32, to: 256, times: 2}
    method: [datatype, packed]
