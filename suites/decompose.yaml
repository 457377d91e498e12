name: decompose
description: Every grid of ranks and way to exchange; try `halobench tune decompose --over grid,method`
budget: 3m
sweep:
  - ranks: 8
    size: 400x400x200
    grid: all
    method: [datatype, packed, shift, direct]
default_figures: false
figures:
  - name: grids
    title: Time of one exchange on each grid of ranks
    x: grid
    y: time_us
    by: method
