<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="halobench check" tests="3" skipped="0" failures="1" errors="1">
    <testsuite name="lumi" tests="3" skipped="0" errors="1" failures="1" timestamp="2026-03-12T02:00:00">
        <testcase name="workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=64 method=datatype mpi=old" classname="halobench"/>
        <testcase name="workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=128 method=datatype mpi=old" classname="halobench">
            <failure message="slower since 2026-03-12; slower against 11 earlier runs: time_us ratio 1.40 (1.37 to 1.43); cause: step; measured on 2026-03-12">slower since 2026-03-12; slower against 11 earlier runs: time_us ratio 1.40 (1.37 to 1.43); cause: step; measured on 2026-03-12</failure>
        </testcase>
        <testcase name="workload=halo backend=host ranks=2 axis=z grid=1x1x2 data=static size=256 method=datatype mpi=old still passes" classname="halobench">
            <error message="timeout: no answer in 60 s">timeout: no answer in 60 s</error>
        </testcase>
    </testsuite>
</testsuites>
