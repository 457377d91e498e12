name: compare-mpi
description: The exchanges that MPI itself makes, with enough repeats for `compare`
repeats: 12
sweep:
  - ranks: 2
    axis: [x, y, z]
    size: {from: 32, to: 256, times: 2}
    method: [datatype, packed]
