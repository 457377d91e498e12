name: imb
description: The Intel MPI Benchmarks, under each MPI that has its own IMB-MPI1 on PATH
repeats: 5
timeout: 10m
programs:
  imb:
    command: [IMB-MPI1, -npmin, "{ranks}", "{benchmark}"]
    format: imb
sweep:
  - {program: imb, ranks: 2, benchmark: [PingPong, Exchange, Allreduce]}
