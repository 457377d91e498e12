<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="halobench compare" tests="5" skipped="1" failures="2" errors="1">
    <testsuite name="against mpi=old" tests="5" skipped="1" errors="1" failures="2">
        <testcase name="mpi=new overall" classname="halobench">
            <failure message="slower against mpi=old: time_us ratio 1.14 (1.13 to 1.16); library went from old to new; disturbed: candidate: oversubscribed">slower against mpi=old: time_us ratio 1.14 (1.13 to 1.16); library went from old to new; disturbed: candidate: oversubscribed</failure>
        </testcase>
        <testcase name="machine=lumi workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=64 method=datatype mpi=new" classname="halobench"/>
        <testcase name="machine=lumi workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=128 method=datatype mpi=new" classname="halobench">
            <failure message="slower against mpi=old: time_us ratio 1.31 (1.29 to 1.32); disturbed: candidate: oversubscribed">slower against mpi=old: time_us ratio 1.31 (1.29 to 1.32); disturbed: candidate: oversubscribed</failure>
        </testcase>
        <testcase name="machine=lumi workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=256 method=datatype mpi=new is measured" classname="halobench">
            <error message="crashed: signal 11">crashed: signal 11</error>
        </testcase>
        <testcase name="machine=lumi workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=512 method=datatype mpi=old is measured" classname="halobench">
            <skipped message="mpi=new lacks this point">mpi=new lacks this point</skipped>
        </testcase>
    </testsuite>
</testsuites>
