//! Seeded damage to files of every format that is imported.

use fastrand::Rng;
use halobench_results::{Access, Database, ImportOptions, LogReader, import};

const LOGS: [&str; 5] = [
    include_str!("fixtures/variants.log"),
    include_str!("fixtures/nccl.log"),
    "# OSU MPI Latency Test v7.1\n# Size Latency (us)\n1 1.10\n16 1.20\n256 1.40\n4096 2.80\n65536 12.50\n",
    "# Benchmarking Sendrecv\n# #processes = 4\n#bytes #repetitions t_max[usec] Mbytes/sec\n10 99 1.00 20.00\n200 99 2.00 200.00\n3000 99 3.00 2000.00\n",
    "# OpenPFC halo bandwidth\n# ranks 2 nodes 1 grid 1x1x2 directions z halo 1 iters 5 warmup 5\n# N Send_B Time_us\n8 1024 4.0 0.2 0.5 2 0 0\n16 4096 8.0 0.5 1.0 2 0 0\n",
];
const TYPED: [&str; 2] = [
    "{\"run\": 1, \"started\": \"2026-01-02\", \"ranks\": 4, \"size\": 8, \"time_us\": 1.5, \"parameters\": {\"a\": 1}, \"metrics\": {\"b\": 2}}\n",
    "Title;;\nRanks;Size;Grid;Started;Time_us;Parameters\n4;1.024;2x2x1;02.01.2026;1,5;\"{\"\"a\"\": 1}\"\n",
];
const NOISE: [&str; 14] = [
    " ",
    "0",
    "7",
    "-",
    ".",
    "#",
    "e99",
    "18446744073709551615",
    "NaN",
    "inf",
    "é",
    "\u{1b}[",
    "[n1:42] warning",
    "N/A",
];

fn damaged(line: &str, random: &mut Rng) -> String {
    let mut characters = Vec::from_iter(line.chars().map(String::from));
    let at = random.usize(..=characters.len());
    match random.u8(..4) {
        0 => characters.truncate(at),
        1 => drop(characters.drain(at..characters.len().min(at + random.usize(1..6)))),
        _ => characters.insert(at, random.choice(NOISE).unwrap().into()),
    }
    characters.concat()
}

/// The rows that each line gives, as they are at the end of the log.
fn rows_by_line(lines: &[String]) -> Vec<Vec<String>> {
    let mut reader = LogReader::new(None);
    let mut ends = vec![0];
    for line in lines {
        reader.read(1, line).unwrap();
        ends.push(reader.rows.len());
    }
    let describe =
        |row: &halobench_results::Record| format!("{:?} {:?}", row.case, row.measurements);
    let of_line = |ends: &[usize]| {
        let rows = reader.rows[ends[0]..ends[1]].iter();
        rows.map(|row| format!("{} {:?} {:?}", describe(row), row.time_us, row.uni_gbps)).collect()
    };
    ends.windows(2).map(of_line).collect()
}

#[test]
fn damage_to_one_row_changes_no_other_row() {
    let mut random = Rng::with_seed(1);
    for log in LOGS {
        // Where an old nccl-tests log says FAILED, the blame is shared out among its rows.
        let lines = Vec::from_iter(log.replace("FAILED", "OK").lines().map(String::from));
        let clean = rows_by_line(&lines);
        let rows = Vec::from_iter((0..lines.len()).filter(|&line| !clean[line].is_empty()));
        assert!(rows.len() > 1, "{log}");
        for _ in 0..600 {
            let (line, mut changed) = (*random.choice(&rows).unwrap(), lines.clone());
            changed[line] = damaged(&lines[line], &mut random);
            let mut found = rows_by_line(&changed);
            found[line].clone_from(&clean[line]);
            assert_eq!(found, clean, "after `{}`", changed[line]);
        }
    }
}

#[test]
fn any_damage_gives_rows_or_an_error() {
    let (mut random, folder) = (Rng::with_seed(2), tempfile::tempdir().unwrap());
    let mut database = Database::create(&folder.path().join("db"), Access::PRIVATE).unwrap();
    let (path, mut outcomes) = (folder.path().join("file"), [0; 2]);
    for text in LOGS.into_iter().chain(TYPED) {
        for _ in 0..150 {
            let mut lines = Vec::from_iter(text.lines().map(String::from));
            for _ in 0..random.usize(1..5) {
                let [one, other] = [(); 2].map(|()| random.usize(..lines.len()));
                lines[one] =
                    damaged(&lines[if random.u8(..5) == 0 { other } else { one }], &mut random);
            }
            std::fs::write(&path, lines.join("\n")).unwrap();
            outcomes
                [usize::from(import(&mut database, &path, &ImportOptions::default()).is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
