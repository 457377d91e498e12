name: tune-eager
description: Latency around the eager limit of Open MPI and MPICH, for five values of that limit
repeats: 5
# Each MPI skips the block that sets a variable of the other family.
sweep:
  # Open MPI's shared-memory transport. Release 5 calls it `sm`, and still accepts this name.
  - workload: p2p
    size: &sizes {from: 2KiB, to: 64KiB, times: 2}
    env: {OMPI_MCA_btl_vader_eager_limit: [unset, 8192, 16384, 32768, 65536]}
  # MPICH's own shared-memory transport, in builds with the ch4:ofi device.
  - workload: p2p
    size: *sizes
    env: {MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE: [unset, 8192, 16384, 32768, 65536]}
  # Either MPI over UCX, such as Debian's MPICH.
  - workload: p2p
    size: *sizes
    env: {UCX_RNDV_THRESH: [unset, 4096, 16384, 32768, 131072]}
