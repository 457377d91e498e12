name: laplace
description: Periodic f32 sweeps on a ring of GPU ranks, staged through the host, meshes taking turns
timeout: 2m
sweep:
  - workload: jacobi
    problem: laplace
    backend: cuda
    route: staged
    dtype: f32
    ranks: 2
    grid: ring
    scaling: weak
    size: [1024, 2048, 4096]
    order: [1024, 4096, 2048]
    tile: [16, 24, 32]
    overlap: [false, true]
    iters: 50
default_figures: false
figures:
  - name: laplace
    title: Cells updated per second, by tile and overlap
    y: lattice_updates_per_s
    by: [tile, overlap]
