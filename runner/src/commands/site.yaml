# How this cluster launches. Use it with --site, and try it with `halobench doctor --site site.yaml`.
machine: {machine}   # `check` holds a run against the earlier runs with this name
oversubscribe: false   # true allows more ranks than cores, and marks those rows

{mpi}  # tuned: {{mpicc: mpicc, launcher: mpirun, args: [--mca, pml, ob1], env: {{UCX_TLS: "self,sm"}}}}
  # own-build: {{prefix: /opt/mpich-5}}
  # cray: {{setup: module load cray-mpich, mpicc: cc, launcher: srun}}

# For `halobench submit`:
# slurm: {{partition: standard, time: 2h, args: [--exclusive]}}
# pbs: {{queue: prod, account: myproject, time: 2h, chunk: ngpus=4}}
