name: jacobi
description: Poisson sweeps with and without overlap; add --set backend=cuda for a GPU
sweep:
  - workload: jacobi
    problem: poisson
    ranks: 2
    size: [256, 1024, 2048]
    method: [datatype, auto]
    overlap: [false, true]
    iters: 50
figures:
  - {name: jacobi-hidden, y: hidden_percent, where: overlap=true}
