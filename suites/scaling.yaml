name: scaling
description: Strong and weak scaling over the ranks, of a Jacobi solver and of a six-face exchange
timeout: 2m
sweep:
  - ranks: {from: 1, to: 64, times: 2}
    scaling: strong
    size: 256
    method: [datatype, auto]
  - ranks: {from: 1, to: 64, times: 2}
    scaling: weak
    size: 96
    method: [datatype, auto]
  - {workload: jacobi, ranks: {from: 1, to: 64, times: 2}, scaling: strong, size: 4096, method: auto}
  - {workload: jacobi, ranks: {from: 1, to: 64, times: 2}, scaling: weak, size: 1024, method: auto}
default_figures: false
figures:
  - name: efficiency
    title: Parallel efficiency of a Jacobi sweep
    y: efficiency
    by: [scaling, mpi]
    where: workload=jacobi
  - name: scaling
    title: Time of one exchange over the ranks
    x: ranks
    y: time_us
    by: [method, mpi]
    facet: scaling
    where: workload=halo
