//! The workload `pattern`: what follows from a list of messages, and what is refused.

use crate::support::coverage::PATTERNS;
use crate::support::{Lab, OPEN_MPI};

fn open_mpi_lab() -> Lab {
    Lab::with_site(&format!("{{oversubscribe: true, mpi: {{openmpi: {{{OPEN_MPI}}}}}}}"))
}

#[test]
fn a_list_gives_the_ranks_and_the_size_and_an_edited_one_does_not_pair() {
    let lab = open_mpi_lab();
    let suite = format!("repeats: 3\nsampling: 2ms\n{PATTERNS}\nsweep: {{messages: [mesh, pair]}}");
    lab.write("suite.yaml", &suite);
    lab.run("run suite.yaml").exits(0);
    let rows =
        "SELECT DISTINCT messages, workload, ranks, size, data, transport FROM results ORDER BY 1";
    // Rank 1 receives more than any rank sends.
    let most = 13 + 13 + (1200 << 10);
    assert_eq!(
        lab.query(rows),
        [format!("mesh|pattern|3|{most}|fresh|shm"), "pair|pattern|2|8192|fresh|shm".into()]
    );

    lab.sweep(&suite.replace("{from: 1, to: 0, bytes: 8KiB}", "{from: 0, to: 1, bytes: 8KiB}"))
        .exits(0);
    let compared = lab.run("compare --by run --baseline 1 --format json").json();
    assert_eq!(compared["points"].as_array().unwrap().len(), 1, "{compared}");

    lab.write("rows.jsonl", lab.run("export --format jsonl").out);
    let before = lab.query(rows);
    lab.shell("rm halobench-out/results.db*").exits(0);
    lab.run("import rows.jsonl").exits(0);
    assert_eq!(lab.query(rows), before);
}

#[test]
fn a_message_that_loses_a_byte_is_wrong() {
    let lab = Lab::new();
    let library = lab.library("mpicc.openmpi", "damage.c");
    let entry = format!("{OPEN_MPI}, env: {{LD_PRELOAD: {}}}", library.display());
    lab.write("site.yaml", format!("mpi: {{damaged: {{{entry}}}}}"));
    let sweep = "sweep: {messages: pair, calls: [plain, persistent]}";
    lab.write("suite.yaml", format!("repeats: 1\n{PATTERNS}\n{sweep}"));
    lab.run("run suite.yaml --site site.yaml --no-report").exits(1);
    let found = "SELECT count(*) FROM results WHERE status = 'wrong' AND reason LIKE '%8192 bytes from rank 1 to 0%element 8191:%'";
    assert_eq!(lab.number(found), 2.0);
}

#[test]
fn a_faulty_pattern_is_refused_with_its_cause() {
    let lab = open_mpi_lab();
    let good = "[{from: 0, to: 3, bytes: 8}]";
    for (list, block, cause) in [
        (good, "messages: mash", "did you mean `mesh`"),
        (good, "messages: mesh, ranks: 2", "needs 4 ranks"),
        (good, "messages: mesh, size: 8", "`size` makes no difference"),
        (good, "workload: pattern", "needs `messages`"),
        (good, "workload: p2p, size: 8, messages: mesh", "`messages` makes no difference"),
        ("[{from: 0, bytes: 8}]", "messages: mesh", "needs `to`"),
        ("[{from: -1, to: 0, bytes: 8}]", "messages: mesh", "not a whole number"),
        ("[{from: 1, to: 0, bytes: 2GiB}]", "messages: mesh", "below 2 GiB"),
        ("[]", "messages: mesh", "no messages"),
    ] {
        lab.write("suite.yaml", format!("patterns: {{mesh: {list}}}\nsweep: {{{block}}}"));
        lab.run("plan suite.yaml").exits(2).says(cause);
    }
    lab.write("suite.yaml", format!("patterns: {{mesh: {good}}}\nsweep: {{messages: mesh}}"));
    lab.run("plan suite.yaml").exits(0);
    lab.run("plan suite.yaml --set size=8").exits(2).says("no workload of this suite");
}
