name: tile-put
description: A kernel puts 2D tiles into its neighbours' ghosts, with NVSHMEM or without, against packed messages
sweep:
  - backend: cuda
    method: [shmem, direct, packed]
    dims: 2
    dtype: f32
    periodic: false
    grid: 2x2
    scaling: weak
    size: {from: 64, to: 4096, times: 4}
    halo: [1, 2]
default_figures: false
figures:
  - name: tiles
    title: Time of an exchange of 2D tiles, by method
    y: time_us
    by: method
