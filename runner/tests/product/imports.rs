//! Other tools' logs, with figures made up for these tests, and our own JSON Lines.

use crate::support::Lab;

pub const VARIANTS: &str = include_str!("../../../results/tests/fixtures/variants.log");
pub const NCCL: &str = include_str!("../../../results/tests/fixtures/nccl.log");

const OSU: &str = "\
$ srun -n 2 ./osu_bibw D D
# OSU MPI-CUDA Bi-Directional Bandwidth Test v7.1
# Size      Bandwidth (MB/s)        Validation
1000                 4000.00              Pass
--------------------------------------------
3.141s: a warning, 12 times
2000                 5000.00              Fail
# OSU MPI-CUDA Latency Test v5.9
# Send Buffer on HOST (H) and Receive Buffer on HOST (H)
# Size          Latency (us)
0                       1.50
4 16
500                     2.00
# OSU MPI Multiple Bandwidth / Message Rate Test v5.9
# [ pairs: 4 ] [ window size: 64 ]
# Size                  MB/s        Messages/s
100                   800.00        8000000.00
# OSU MPI All-to-All Personalized Exchange Latency Test v5.9
# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations
8                       7.25              6.00              9.00        1000
# OSU MPI Barrier Latency Test v5.9
# Avg Latency(us)
             3.50
";

pub const IMB: &str = "\
#    Intel (R) MPI Benchmarks 4.1, MPI-1 part
# Date                  : Tue Mar  3 04:05:06 2015
# Benchmarking PingPong
# #processes = 2
       #bytes #repetitions      t[usec]   Mbytes/sec
      1048576           40      1000.00      1000.00
      2097152 out-of-mem.; needed X= 1.001 GB; use flag \"-mem X\"
#    Intel(R) MPI Benchmarks 2021.7, MPI-1 part
# Benchmarking Exchange
# #processes = 4
       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]   Mbytes/sec
         1000         1000         1.00         2.00         1.50      2000.00
         2000 time-out.; Time limit (secs_per_sample * msg_sizes_list_len) is over
# Benchmarking Biband
# #processes = 4
       #bytes #repetitions   Mbytes/sec      Msg/sec
         1000         1000      8000.00      8000000
";

const OPENPFC: &str = "\
# OpenPFC halo bandwidth
# backend cuda device Some GPU id=0
# ranks 4 nodes 2 grid 1x2x2 directions faces halo 2 iters 50 warmup 5
# gpu_aware 1 MPIX_Query=1
# N Send_B Time_us Uni_GBps Duplex_GBps RemoteFaces SelfFaces OffNodeFaces
[openpfc] 1 note
9 2880 4.0 0.720 1.440 4 2 2 send_min=2304
# skip n=9000 (too large (really))
";

pub fn rows_of(log: impl AsRef<[u8]>, columns: &str) -> Vec<String> {
    let lab = Lab::new();
    lab.write("log", log);
    lab.run("import log").exits(0);
    lab.run("import log").exits(0).prints(" 0 new");
    lab.query(&format!("SELECT {columns} FROM results ORDER BY id"))
}

const FIGURES: &str = "op, backend, ranks, size, status, round(time_us, 6), uni_gbps, duplex_gbps";

#[test]
fn osu() {
    let expected = [
        "bibandwidth|cuda|2|1000|ok|0.5|2|4",
        "bibandwidth|cuda|2|2000|wrong|||",
        "latency|host|2|0|ok|1.5||",
        "latency|host|2|500|ok|2|0.25|",
        "multi_bandwidth|host|8|100|ok|0.5|0.8|",
        "alltoall|host||8|ok|7.25||",
        "barrier||||ok|3.5||",
    ];
    assert_eq!(rows_of(OSU, FIGURES), expected);
}

#[test]
fn imb() {
    let expected = [
        "latency|host|2|1048576|ok|1000|1.048576|",
        "latency|host|2|2097152|skipped|||",
        "exchange|host|4|1000|ok|2|1|2",
        "exchange|host|4|2000|timeout|||",
        "biband|host|4|1000|ok|0.5|4|8",
    ];
    assert_eq!(rows_of(IMB, FIGURES), expected);
    assert_eq!(rows_of(IMB, "DISTINCT started"), ["2015-03-03T04:05:06Z"]);
}

#[test]
fn openpfc() {
    let columns = "backend, route, nodes, grid, halo, size, send_bytes, send_bytes_min, offnode_faces, uni_gbps, reason";
    assert_eq!(
        rows_of(OPENPFC, columns),
        [
            "cuda|aware|2|1x2x2|2|9|2880|2304|2|0.72|",
            "cuda|aware|2|1x2x2|2|9000|||||too large (really)"
        ]
    );
}

#[test]
fn line_ends_encodings_and_rank_prefixes_change_nothing() {
    let log = [OSU, IMB, OPENPFC, VARIANTS, NCCL].concat();
    let prefixed = |prefix| {
        log.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>().into_bytes()
    };
    let utf16 =
        "\u{feff}".encode_utf16().chain(log.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let variants = [
        log.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{log}").into_bytes(),
        utf16,
        log.replace('\n', "\r").into_bytes(),
        log.replace(' ', "\u{a0}").into_bytes(),
        log.replace('\n', "\x1b[0m\n\x1b[1;32m").into_bytes(),
        [b"\xff junk\n", log.as_bytes()].concat(),
    ];
    let clean = rows_of(&log, FIGURES);
    for variant in variants.into_iter().chain(
        [
            " 0: ",
            "[0] ",
            "[1,0]<stdout>:",
            "nid0012 0: ",
            "2026-03-02T04:10:11.41Z ",
            "Mar  2 04:10:11 n1 job[7]: ",
            "n1 | ",
            "n1 ",
            "1772424611.5 ",
        ]
        .map(prefixed),
    ) {
        assert_eq!(rows_of(variant, FIGURES), clean);
    }
}

#[test]
fn export_then_import_gives_the_same_rows() {
    let lab = Lab::new();
    lab.write("log", [OSU, IMB, OPENPFC, OSU, VARIANTS, NCCL].concat());
    lab.run("import log --mpi old --machine far --label 2019 --date 2019-05-01").exits(0);
    lab.sweep("{repeats: 2, sweep: [{size: [8, 9x8x7], halo: [1, 50], method: auto}, {workload: collective, op: barrier}, {workload: jacobi, size: 9, iters: 2}]}").exits(0);
    let exported = lab.run("export --format jsonl").out;
    lab.write("rows.jsonl", &exported);
    lab.run("import rows.jsonl --db copy.db").exits(0);
    assert_eq!(lab.run("export --format jsonl --db copy.db").out, exported);
    lab.run("import rows.jsonl --db copy.db").prints(" 0 new");
    lab.run("import rows.jsonl").exits(0).prints(" 0 new");
    let table = lab.run("export").out;
    lab.write("rows.csv", &table);
    lab.run("import rows.csv --db table.db").exits(0);
    assert_eq!(lab.run("export --db table.db").out, table);
}

#[test]
fn rows_as_people_type_them() {
    let lab = Lab::new();
    let first = r#"{"run": "a", "mpi": "m", "size": 8, "axis": "z", "time_us": 1}
{"run": "a", "mpi": " m ", "size": "8", "axis": "Z", "halo": "", "label": "", "time_us": 2}
"#;
    lab.write("rows", first);
    lab.run("import rows").exits(0);
    assert_eq!(lab.query("SELECT run, mpi, repeat, time_us FROM results"), ["1|m|1|1", "1|m|2|2"]);
    lab.write("rows", format!("{first}{}", first.replace("\"a\"", "\"b\"")));
    lab.run("import rows").exits(0).prints("4 rows in 2 runs, 2 new");
    lab.run("import rows --mpi other --set axis=x").says("its own mpi").says("its own axis");
}

#[test]
fn a_bad_file_is_named_and_adds_nothing() {
    let lab = Lab::new();
    lab.write("good", OSU);
    let good = r#"{"size": 8, "time_us": 1, "repeat": 1}"#;
    let files = [
        (
            "# OSU MPI Latency Test v7.5\n# Size Latency (us)\nSegmentation fault\n".to_owned(),
            "the output that begins at line 1 has none",
        ),
        (String::new(), "no rows"),
        (format!("[{good}]"), "one JSON array"),
        ("size,time_us\n8,1,5".into(), "line 2: it has 3 cells"),
        ("size\ttime_us\n8\t1,234".into(), "line 2: `time_us`: `1,234` may have"),
        ("size;time_us\n8;1,5\n9;2.5".into(), "line 3: `time_us`: `2.5` does not have"),
        ("size,time_us,started\n8,1,1/2/2024".into(), "line 2: `started`"),
        (good.replace("1,", "true,"), "`time_us` is true"),
        (format!("{good}\n{{\"size\": 8, \"time_"), "line 2: not a JSON object"),
        (format!("{good}\n{{\"sise\": 8}}"), "did you mean `size`"),
        (format!("{good}\n{}", good.replace("1,", "-1,")), "not a number from 0 up"),
        (format!("{good}\n{}", good.replace("1,", "2,")), "already has another time"),
    ];
    for (text, cause) in files {
        lab.write("bad", text);
        lab.run("import bad good").exits(1).says("cannot import bad").says(cause);
        assert_eq!(
            lab.query(
                "SELECT count(*), count(DISTINCT run), (SELECT count(*) FROM runs) FROM results"
            ),
            ["7|1|1"]
        );
    }
}

#[test]
fn a_log_and_its_export_are_one_run() {
    let lab = Lab::new();
    lab.write("log", OSU);
    lab.write("other", OSU.replace("7.25", "8.25"));
    lab.run("import log other --date 2019-05-01 --db logs.db").exits(0);
    lab.write("rows.jsonl", lab.run("export --format jsonl --db logs.db").out);
    lab.run("import rows.jsonl").exits(0).prints("14 new");
    lab.run("merge halobench-out/results.db --db logs.db")
        .exits(0)
        .prints("0 new runs, 0 new rows");
    lab.run("merge logs.db").exits(0).prints("0 new runs, 0 new rows");
    lab.run("import other --date 2019-05-01").exits(0).prints("in run 2, 0 new");
    assert_eq!(lab.query("SELECT run, count(*) FROM results GROUP BY 1"), ["1|7", "2|7"]);
    assert_eq!(lab.number("SELECT count(*) FROM metrics"), 6.0, "three of each run, none twice");
}

#[test]
fn the_number_of_a_deleted_run_is_never_used_again() {
    let lab = Lab::new();
    lab.write("log", OSU);
    lab.run("import log").exits(0);
    // As the sqlite3 shell does it.
    lab.database().execute_batch("PRAGMA foreign_keys = off; DELETE FROM runs").unwrap();
    lab.write("row", r#"{"run": 1, "size": 8, "time_us": 1}"#);
    lab.run("import row").exits(0);
    assert_eq!(lab.query("SELECT run, size FROM results"), ["2|8"]);
    assert_eq!(lab.number("SELECT count(*) FROM metrics"), 0.0);
}

#[test]
fn a_spreadsheets_file_gives_the_rows_of_a_clean_one() {
    let columns = "mpi, size, time_us, started";
    let clean = "mpi,size,time_us,started\nm,1024,81.5,2026-03-02\nm,2048,1310.25,2026-03-02\n";
    let saved = [
        "\u{feff}March;;;\r\n;;;\r\nMPI;Size;Time us;Started\r\nm;1.024;81,5;02.03.2026\r\n;;;\r\nm;2.048;1.310,25;02.03.2026",
        "MPI\tSIZE\tTIME_US\tSTARTED\t\nm\t1024.0\t81.5\t2026/03/02\t\nm\t2,048\t1,310.25\t2026/03/02\t\n",
    ];
    let expected = ["m|1024|81.5|2026-03-02T00:00:00Z", "m|2048|1310.25|2026-03-02T00:00:00Z"];
    saved.into_iter().chain([clean]).for_each(|text| assert_eq!(rows_of(text, columns), expected));
}

#[test]
fn spaces_after_an_exports_commas_are_no_part_of_its_label() {
    let lab = Lab::new();
    lab.write("rows", r#"{"label": "old", "size": 8, "time_us": 1}"#);
    lab.run("import rows").exits(0);
    assert_eq!(rows_of(lab.run("export").out.replace(',', ", "), "label"), ["old"]);
}

#[test]
fn one_name_on_two_days_is_two_runs_whatever_the_ids() {
    let line = |started: &str, more: &str| {
        format!(
            r#"{{"run": "nightly", "started": "{started}", "size": 8, "halo": null, "time_us": 2{more}}}"#
        ) + "\n"
    };
    for id in ["", r#", "id": 7"#, r#", "id": "a""#] {
        let days = ["2026-03-01T01:00:00Z", "2026-03-02T00:30:00+01:00", "2026-03-02"];
        let rows = days.map(|day| line(day, id)).concat();
        assert_eq!(rows_of(rows, "run, repeat, halo"), ["1|1|1", "1|2|1", "2|1|1"]);
    }
}

#[test]
fn a_label_that_is_not_utf_8_is_refused() {
    let lab = Lab::new();
    lab.write("rows.jsonl", b"{\"size\": 8, \"time_us\": 1}\n{\"label\": \"caf\xe9\"}");
    lab.write("rows.csv", b"size,time_us,label\n8,1,caf\xe9");
    lab.run("import rows.jsonl").exits(1).says("line 2: it is not UTF-8");
    lab.run("import rows.csv").exits(1).says("line 2: it is not UTF-8");
}

#[test]
fn a_log_may_be_compressed_or_piped_and_a_dry_run_stores_nothing() {
    let lab = Lab::new();
    lab.write("log", OSU);
    lab.run("import log --dry-run")
        .exits(0)
        .prints("7.250")
        .prints("7 rows in 1 run; nothing was stored");
    assert!(!lab.path("halobench-out").exists());
    lab.shell("gzip < log | $halobench import -").exits(0).prints("7 new");
    lab.shell("$halobench import <(cat log)").exits(0).prints("7 rows in run 1, 0 new");
    lab.shell("gzip < log | head -c 200 | $halobench import -").exits(1).says("cannot import -");
}
