//! Tables and logs as people really have them, with more in them than measurements.

use crate::support::{Lab, Ran};

fn imported(text: &str) -> (Lab, Ran) {
    let lab = Lab::new();
    lab.write("file", text);
    let ran = lab.run("import file");
    (lab, ran)
}

#[test]
fn rows_of_sums_index_columns_and_remarks_are_left_out_and_named() {
    for (text, named) in [
        ("mpi,size,time_us\na,16,3\na,32,5\nTotal,48,8\n", "Total"),
        ("run,mpi,size,time_us\nr,a,16,3\nr,a,32,5\nAverage,,24,4\n", "Average"),
        (",mpi,size,time_us,comment\n0,a,16,3,warm\n1,a,32,5,\n", "comment"),
        (
            "\"\",\"mpi\",\"size\",\"time_us\",\"reason\",\"tester\"\n\"1\",\"a\",16,3,NA,\"me\"\n\"2\",\"a\",32,5,NA,\"me\"\n",
            "tester",
        ),
    ] {
        let (lab, ran) = imported(text);
        ran.exits(0).says(named);
        assert_eq!(
            lab.query("SELECT mpi, size, time_us FROM results"),
            ["a|16|3", "a|32|5"],
            "{text}"
        );
    }
    imported("size,time_us,rankz\n16,3,8\n").1.exits(1).says("did you mean `ranks`");
    imported("size,time_us,compiler\n16,3,gcc\n16,9,icx\n").1.exits(1).says("`compiler`");
}

#[test]
fn merged_cells_are_refused_but_keys_that_do_not_apply_may_be_empty() {
    imported("mpi,halo,size,time_us\na,2,16,3\na,,32,5\n")
        .1
        .exits(1)
        .says("merged cells")
        .says("`halo`");
    imported("mpi,size,time_us\na,16,3\n,32,5\n").1.exits(1).says("merged cells");
    let (lab, ran) =
        imported("workload,op,axis,size,time_us\nhalo,,x,16,3\np2p,latency,,8,1\nhalo,,z,16,2\n");
    ran.exits(0);
    lab.shell("$halobench export > own.csv && $halobench import own.csv --db copy.db")
        .exits(0)
        .prints("3 new");
}

#[test]
fn one_date_settles_the_order_of_day_and_month_for_its_file() {
    let (lab, ran) = imported("started,size,time_us\n5/6/2024,16,3\n5/20/2024,16,3\n");
    ran.exits(0);
    assert_eq!(
        lab.query("SELECT substr(started, 1, 10) FROM results ORDER BY 1"),
        ["2024-05-06", "2024-05-20"]
    );
    imported("started,size,time_us\n5/6/2024,16,3\n").1.exits(1).says("day or its month first");
}

#[test]
fn an_osu_table_ends_where_other_output_begins_and_has_the_ranks_of_its_command() {
    let table = |ranks| {
        format!(
            "$ mpirun -np {ranks} osu_bcast\n# OSU MPI Broadcast Latency Test v7.1\n# Size  Avg Latency(us)\n4  1.50\n8  1.75\n"
        )
    };
    for other in ["\niteration residual\n16  0.25\n", "done\n300  12.50\n"] {
        let (lab, ran) = imported(&format!("{}{other}{}{other}", table(4), table(32)));
        ran.exits(0);
        assert_eq!(
            lab.query("SELECT ranks, size, repeat FROM results"),
            ["4|4|1", "4|8|1", "32|4|1", "32|8|1"]
        );
    }
    let (lab, ran) =
        imported("# OSU One Sided MPI_Put latency Test v4.1\n# Size  Latency (us)\n4  1.50\n");
    ran.exits(0);
    assert_eq!(lab.query("SELECT op, time_us FROM results"), ["put_latency|1.5"]);
}

#[test]
fn an_nccl_test_that_crashed_is_a_crashed_row() {
    let test = |name: &str, end: &str| {
        format!(
            "# Collective test starting: {name}_perf\n# nThread 1 nGpus 1 minBytes 64 maxBytes 64 step: 2(factor) warmup iters: 5 iters: 20\n\
             #  Rank  0 Group  0 Pid 7 on n1 device  0 [0x01] NVIDIA A100\n#  Rank  1 Group  0 Pid 8 on n1 device  1 [0x02] NVIDIA A100\n\
             #  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n\
             #  (B)  (elements)  (us)  (GB/s)  (GB/s)  (us)  (GB/s)  (GB/s)\n{end}\n"
        )
    };
    let measured =
        test("all_reduce", "64  16  float  sum  -1  9.50  0.01  0.01  0  9.40  0.01  0.01  0");
    let (lab, ran) = imported(
        &(measured + &test("broadcast", "n1: Test CUDA failure common.cu:9 'out of memory'")),
    );
    ran.exits(0).says("bcast");
    assert_eq!(lab.query("SELECT op, status FROM results"), ["allreduce|ok", "bcast|crashed"]);
}
