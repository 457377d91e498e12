name: lammps
description: Debian's LAMMPS, which is linked to Open MPI
programs:
  lammps:
    inputs: [in.lj]
    command: [lmp, -in, in.lj, -log, none]
    time: {pattern: 'Loop time of (\S+)', unit: s}
    metrics:
      energy: {pattern: '^E = (\S+)', agree: 1e-9}
    failure: ERROR|Lost atoms
sweep: {program: lammps, ranks: 2}
