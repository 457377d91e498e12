name: gpu-libraries
description: MPI against NCCL and NVSHMEM, with a GPU for each rank; add --set backend=hip for RCCL
timeout: 2m
sweep:
  - backend: cuda
    size: [64, 256, 512]
    method: [packed, nccl, shmem]
  - backend: cuda
    workload: collective
    op: [allreduce, alltoall]
    dtype: f32
    size: {from: 1KiB, to: 64MiB, times: 16}
    method: [mpi, nccl]
  - backend: cuda
    workload: p2p
    op: [latency, bandwidth]
    size: {from: 8, to: 2MiB, times: 64}
    method: [mpi, nccl]
default_figures: false
figures:
  - name: halos
    title: Time of a halo exchange under each library
    y: time_us
    by: method
    where: workload=halo
  - name: collectives
    title: Bus bandwidth of collectives
    y: busbw_gbps
    by: method
    where: workload=collective
  - name: messages
    title: Time of a message between two GPUs
    y: time_us
    by: method
    where: workload=p2p
