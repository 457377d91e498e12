name: scaling
description: Strong and weak scaling of a six-face exchange over the ranks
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
figures:
  - {name: scaling, title: Time of one exchange over the ranks, x: ranks, y: time_us, facet: scaling}
