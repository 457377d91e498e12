name: tile-put
description: A kernel writes 2D tiles straight into its neighbours' ghosts, as SHMEM codes do
sweep:
  - backend: cuda
    method: direct
    dims: 2
    dtype: f32
    periodic: false
    grid: 2x2
    scaling: weak
    size: {from: 64, to: 4096, times: 4}
    halo: [1, 2]
