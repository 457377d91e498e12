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
default_figures: false
figures:
  - name: jacobi-time
    title: Time of one sweep with its exchange
    y: time_us
    by: [method, overlap]
  - name: jacobi-hidden
    title: The share of the exchange that overlap hides
    y: hidden_percent
    where: overlap=true
