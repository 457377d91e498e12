name: stencil
repeats: 5
programs:
  stencil:
    build: $MPICC -O2 "$SUITE_DIR/stencil.c" -o stencil
    command: [./stencil, --cells, "{size}", --exchange, "{exchange}"]
    time: {pattern: 'step: (\S+) us', unit: us}
    metrics:
      gflops: {pattern: '(\S+) GFLOP/s', unit: GFLOP/s, better: higher}
    success: PASSED
sweep:
  - {program: stencil, ranks: 2, size: [128, 512], exchange: [sendrecv, nonblocking]}
