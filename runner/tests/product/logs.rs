//! The variants and the faults of other tools' logs.

use crate::imports::{NCCL, VARIANTS, rows_of};
use crate::support::{Lab, MPICH};

const LATENCY: &str = "# OSU MPI Latency Test v7.1\n# Size Latency (us)\n1 1.10\n2 1.20\n4 1.40\n";

#[test]
fn upc_tables_have_a_method_so_that_they_do_not_pass_for_mpi() {
    for (library, expected) in [("UPC", "upc_memget|upc"), ("UPC++", "upcxx_memget|upcxx")] {
        let log = format!("# OSU {library} MEMGET Test v7.2\n# Size Latency (us)\n16 2.00\n");
        assert_eq!(rows_of(&log, "op, method"), [expected]);
    }
}

#[test]
fn each_variant_is_a_case_of_its_own() {
    let expected = [
        "get_latency|hip|device-to-host||5|",
        "multi_latency||aware||6|",
        r#"latency|cuda|aware||7|{"managed":"MD-MH"}"#,
        "latency|host|||1|",
        r#"latency|host|||1.25|{"datatype":"MPI_INT"}"#,
        r#"multi_bandwidth|host|||0.5|{"window":"8"}"#,
        r#"multi_bandwidth|host|||1|{"window":"1"}"#,
        "multi_bandwidth|host|||0.125|",
        "ibcast|host|||15|",
        "allreduce|cuda||nccl|20|",
        "shmem_get|host||shmem|2|",
        "shmem_put_message_rate|host||shmem||",
        "shmem_int_swap|||shmem|4|",
        r#"unidir_get|host|||2|{"mode":"aggregate"}"#,
        r#"unidir_get|host|||800|{"mode":"non-aggregate"}"#,
        "iallreduce|host|||4|",
        "pingping|host|||4|",
    ];
    assert_eq!(
        rows_of(
            VARIANTS,
            "op, backend, route, nullif(method, 'mpi'), round(time_us, 6), parameters"
        ),
        expected
    );

    let lab = Lab::new();
    lab.write("log", VARIANTS);
    assert!(!lab.run("import log").exits(0).err.contains("left out"));
    lab.none_where("method IS NULL");
    assert_eq!(
        lab.query("SELECT op, calls, synchronization, window_creation FROM results WHERE calls = 'persistent' OR synchronization NOT NULL ORDER BY id"),
        ["get_latency||lock/unlock|create", "latency|persistent||", "latency|persistent||"]
    );
    assert_eq!(
        lab.query("SELECT uni_gbps, duplex_gbps FROM results WHERE op = 'pingping'"),
        ["0.25|0.5"]
    );
    assert_eq!(
        lab.query("SELECT name, value FROM metrics JOIN results ON id = result WHERE op = 'ibcast' ORDER BY 1"),
        ["compute_us|16", "overall_us|30", "overlap_percent|6.67"]
    );
    lab.run("compare --by mode --baseline aggregate").prints("400.000");
}

#[test]
fn nccl_tests() {
    let expected = [
        "collective|allgather||hip|2|2|400|ok|20",
        "collective|allgather||hip|2|2|40000|wrong|",
        "collective|allgather||hip|2|2|4000000|ok|16000",
        "collective||max|cuda|2|1|8|ok|10",
        "collective||max|cuda|2|1|16|wrong|",
        "p2p|sendrecv||cuda|2|1|1000|ok|10",
    ];
    assert_eq!(
        rows_of(NCCL, "workload, op, reduce, backend, ranks, nodes, size, status, time_us"),
        expected
    );

    let lab = Lab::new();
    lab.write("log", NCCL);
    lab.run("import log --set op=reduce").exits(0);
    let shown = lab.run("show --where method=nccl --where size=400 --format json").exits(0).json();
    let metrics = &shown["points"][0]["metrics"];
    assert_eq!([&metrics["busbw_gbps"], &metrics["in_place_time_us"]], [0.02, 16.0]);
    assert_eq!(lab.query("SELECT op FROM results WHERE size = 8"), ["reduce"]);
}

#[test]
fn rows_that_are_left_out_are_counted_and_never_take_another_tables_name() {
    let other = "1 9.10\n2 9.20\n4 9.40\n8 9.80\n";
    for (tail, warning) in [
        (format!("# A vendor's test\n{other}"), "4 lines were left out, the first of them line 7"),
        (
            format!("# Size Latency (us)\n{other}"),
            "4 lines were left out, the first of them line 7",
        ),
        (other.into(), "4 lines were left out, the first of them line 6"),
        ("8 [n1:7] retrying 1.8\n".into(), "1 line was left out, line 6"),
        ("8 1.8".into(), "1 line was left out, line 6"),
        ("8".into(), "1 line was left out, line 6"),
    ] {
        let lab = Lab::new();
        lab.write("log", format!("{LATENCY}{tail}"));
        lab.run("import log").exits(0).says(warning);
        assert_eq!(lab.query("SELECT time_us FROM results ORDER BY size"), ["1.1", "1.2", "1.4"]);
    }
    assert_eq!(rows_of(LATENCY.replace("# Size", "Size"), "size"), ["1", "2", "4"]);
}

#[test]
fn a_mean_over_the_ranks_is_named_beside_the_slowest_rank() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.sweep("{repeats: 1, sweep: {workload: collective, op: bcast, dtype: i8, size: 8}}")
        .exits(0);
    lab.write("log", "# OSU MPI Broadcast Latency Test v7.2\n# Datatype: MPI_CHAR.\n# Size Avg Latency(us)\n8 1.00\n");
    lab.run("import log --mpi osu --set ranks=2").exits(0);
    lab.run("compare --run all --baseline mpich --ignore machine")
        .prints("candidate: the time is a mean over the ranks");
}
