name: gpu
description: Every method and route on a GPU; add --set backend=hip for AMD
timeout: 2m
sweep:
  - backend: cuda
    ranks: 1
    size: [64, 256, 1024]
    method: [packed, copy]
  - backend: cuda
    ranks: 1
    size: [64, 256, 1024]
    enqueue: [single, stream, graph]
  - backend: cuda
    ranks: 2
    axis: [x, z]
    size: [64, 256, 1024]
    method: [packed, persistent, neighbor, put]
    route: [staged, pageable, aware]
    exclude:
      - {method: [persistent, neighbor, put], route: pageable}
      - {method: put, route: aware}
  - backend: cuda
    ranks: 2
    axis: [x, z]
    size: [64, 256, 1024]
    method: [direct, nccl, shmem, auto, copy]
  # MPI copies a subarray of device memory row by row, which takes seconds for a larger x face.
  - backend: cuda
    ranks: 2
    axis: z
    size: 64
    method: datatype
default_figures: false
figures:
  - name: methods
    title: Time of an exchange between two GPU ranks, by method
    y: time_us
    by: method
    where: [ranks=2, method!=datatype, 'route!=pageable,aware']
  - name: routes
    title: Time of an exchange through MPI, by route
    y: time_us
    by: [method, route]
    where: [ranks=2, 'method=packed,datatype']
  - name: queues
    title: Time of one rank's six faces, by the way of waiting
    y: time_us
    by: enqueue
    where: [ranks=1, data=static]
