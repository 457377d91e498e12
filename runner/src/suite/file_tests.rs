//! Tests of suite parsing: equivalent spellings, error messages, and the expansion into cases.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn parse(text: &str) -> Result<Suite> {
    Suite::parse(
        &Document::parse("s.yaml", text)?,
        "s".as_ref(),
        &[],
        SiteDefaults { cores: vec![vec![6]], threads: None },
    )
}

fn cases(block: &str) -> Vec<Case> {
    parse(&format!("sweep:\n  - {}", block.replace("; ", "\n    "))).unwrap().cases
}

#[test]
fn all_ranks_of_a_threaded_program_fill_the_cores() {
    let suite = "programs: {p: {command: [p]}}
sweep: [{program: p, ranks: all, env.OMP_NUM_THREADS: [1, 2, 4, 6]}]";
    let cases = parse(suite).unwrap().cases;
    let shapes =
        Vec::from_iter(cases.iter().map(|own| (own.ranks.get(), own.cores_per_rank.get())));
    assert_eq!(shapes, [(6, 1), (3, 2), (1, 4), (1, 6)]);
}

#[test]
fn all_ranks_fill_each_node_of_the_smallest_build() {
    let site = SiteDefaults { cores: vec![vec![6, 6], vec![64], vec![5, 9]], threads: None };
    assert_eq!([1, 3, 4, 7].map(|each| site.all_ranks(each)), [12, 4, 2, 0]);
}

#[test]
fn what_people_type_means_what_they_meant() {
    let same = [
        (
            "size: [64, 128]",
            &[
                "sizes: 64, 128",
                "size: ['64', \"128\"]",
                "Size: 64 128",
                "size: 64,128",
                "size: [64,128]",
                "size: {from: 64, to: 200, times: 2}",
                "size: [64, 128.0, 64]",
            ][..],
        ),
        ("size: 8; ranks: [2, 6]", &["size: 8; ranks: [2, all]", "size: 8; ranks: 2, 6, ALL"]),
        ("size: 8; ranks: 3; cores_per_rank: 2", &["size: 8; ranks: all; cores_per_rank: 2"]),
        ("size: 8; ranks: 2; cores_per_rank: 4", &["size: 8; ranks: all; cores_per_rank: 4"]),
        (
            "size: 8; ranks: 6",
            &[
                "size: 8; ranks: all; cores_per_rank: [1, 2]; exclude: {ranks: 3}",
                "size: 8; ranks: all; cores_per_rank: [1, 2]; exclude: {ranks: all, cores_per_rank: 2}",
            ],
        ),
        ("size: 8; ranks: 2", &["size: 8; ranks: [2, 6]; exclude: {ranks: all}"]),
        ("workload: links; op: [latency, bandwidth]", &["workload: links; op: all"]),
        (
            "workload: p2p; op: fetch_and_op_latency; size: [1, 4, 8]; synchronization: lock/unlock",
            &[
                "workload: p2p; op: fetch_and_op_latency; size: [2, 4, 7, 8, 1MiB]; synchronization: lock",
            ],
        ),
        ("size: 8; backend: cuda; axis: y", &["size: 8; backends: CUDA; axes: [Y]"]),
        (
            "size: 8; grid: 2x1x1",
            &[
                "size: 8; grid: 2,1,1",
                "size: 8; grid: 2X1X1",
                "size: 8; grid: [2, 1, 1]",
                "size: 8; grids: [[2, 1, 1]]",
                "size: 8; grid: 2 x 1",
            ],
        ),
        (
            "workload: p2p; size: 4194304",
            &[
                "workload: p2p; size: 4M",
                "workload: p2p; size: 4 MiB",
                "workload: p2p; size: {from: 4M, to: 5M, step: 2M}",
            ],
        ),
        ("size: 8; periodic: false", &["size: 8; periodic: no", "size: 8; periodic: FALSE"]),
        (
            "size: 8; halo: [1, 2, 3]",
            &["size: 8; exclude: {ranks: &few [1, 2], axis: x}; halo: [*few, 3]"],
        ),
        (
            "size: 8; periodic: xy",
            &[
                "size: 8; periodic: [[true, true, false]]",
                "size: 8; periodic: YX",
                "size: 8; periodic: [[x, y]]",
            ],
        ),
        (
            "size: 8; periodic: [false, y, true]",
            &["size: 8; periodic: [[no, no, no], [no, yes, no], xyz]"],
        ),
        ("size: 8; halo: 2x2x1", &["size: 8; halo: [[2, 2, 1]]", "size: 8; halo: 2 X 2 × 1"]),
        ("size: 8x8; halo: 2", &["size: 8x8; halo: [2x2, 2x2x1, 2x2x2]; periodic: xy"]),
        (
            "size: 8; grid: [1x1x4, 1x2x2, 1x4x1, 2x1x2, 2x2x1, 4x1x1]",
            &["size: 8; ranks: 4; grid: all", "size: 8; ranks: 4; grid: [all, auto]"],
        ),
        ("size: 8x2x1; grid: 2x2x1", &["size: 8x2x1; ranks: 4; grid: all; exclude: {grid: 4x1x1}"]),
        (
            "size: 8; halo: 2x2x0; grid: 1x2x1",
            &["size: 8; halo: 2x2x0", "size: 8; halo: 2x2x0; grid: all; exclude: {grid: 2x1x1}"],
        ),
        ("size: 8; halo: 1x4x1; ranks: 4; grid: 2x1x2", &["size: 8; halo: 1x4x1; ranks: 4"]),
        ("size: 1; ranks: 4", &["size: 1; ranks: 4; grid: all"]),
        ("size: 8x6x4", &["size: [[8, 6, 4]]", "size: [8x6x4, 9]; exclude: {size: 9}"]),
        (
            "size: 8; backend: cuda",
            &["size: 8; backend: [host, cuda]; exclude: [{method: datatype}]"],
        ),
    ];
    for (clean, typed) in same {
        typed.iter().for_each(|typed| assert_eq!(cases(typed), cases(clean), "{typed}"));
    }
    for name in ["no", "y", "4.10", "007", "1e3"] {
        assert_eq!(
            parse(&format!("# é\nname: {name} # a comment\nsweep: {{size: 8}}")).unwrap().name,
            name
        );
    }
    let merged = parse("base: &base {size: &n 8, halo: 2}\r\ntimeout: 10\r\nsweep:\r\n  - <<: *base\r\n    halo: 3\r\n  - {size: *n}\r\n").unwrap();
    assert_eq!(
        (merged.cases, merged.timeout.as_secs()),
        ([cases("size: 8; halo: 3"), cases("size: 8")].concat(), 10)
    );
}

#[test]
fn mistakes_name_their_line_and_cause() {
    let mistakes = [
        ("size: 8\n    size: 9", "duplicate"),
        ("size: 8\n    sizes: 9", "duplicate"),
        ("size: 8\n    halo: wide", "not a whole number"),
        ("size: 8\n    halo:\u{a0}2\n    axis: x", "line 3 has a no-break space"),
        ("size:\u{a0}8\n    halo: 2", "line 2 has a no-break space"),
        ("size: 8\n\u{a0}\u{a0}\u{a0}\u{a0}halo: 2", "no-break space"),
        ("halo: 1\n    size: 0", "at least 1"),
        ("halo: 1\n    size: []", "empty"),
        ("halo: 1\n    size:", "missing"),
        ("halo: 1\n    size: 1,024", "not 1,024"),
        ("halo: 1\n    size: 16,384", "write 16384"),
        ("halo: 1\n    size: [64, 16,384]", "write 16384"),
        ("ranks: 4\n    grid: 2x1x1", "contradicts `ranks`"),
        ("size: 8\n    periodic: [[true, false]]", "for each of x, y and z"),
        ("size: 8\n    periodic: xx", "nor the periodic axes"),
        ("size: 8\n    periodic: [true, true, false]", "for each axis"),
        ("size: 8\n    periodic: true, true, false", "for each axis"),
        ("size: 8\n    halo: 0x0x0", "one is above 0"),
        ("size: 8\n    halo: [[2, 2, 1, 1]]", "for each axis"),
        ("size: 8\n    method: pakced", "did you mean `packed`"),
        ("size: 8\n    exlude: {}", "did you mean `exclude`"),
        ("size: 8\n    overlap: true", "belongs to the workload jacobi"),
        ("halo: 1\n    size: {from: 1, to: 9, times: 1}", "never ends"),
        ("halo: 1\n    size: {from: 1, to: 1e15, step: 1}", "1,000,000"),
        ("halo: 1\n    size: 99999999999999999999999", "limit"),
    ];
    for (block, cause) in mistakes {
        let error = parse(&format!("sweep:\n  - {block}\n")).err().unwrap().to_string();
        assert!(error.contains("line 3") && error.contains(cause), "{block}: {error}");
    }
    let thousand = "{from: 1, to: 1001, step: 1}";
    assert!(parse(&format!("sweep: {{size: {thousand}, halo: {thousand}}}")).is_err());
    let bomb: String = (1..12)
        .map(|n| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", ")))
        .collect();
    assert!(parse(&format!("x-0: &a0 [1]\n{bomb}sweep: {{size: *a11}}")).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_block_is_the_product_of_its_keys_less_its_exclusions(
        sizes in prop::collection::btree_set(1..99_u64, 2..5),
        halos in prop::collection::btree_set(1..9_usize, 1..4),
        ranks in prop::collection::btree_set(1..30_usize, 1..4),
    ) {
        let (size, halo) = (sizes.first().unwrap(), halos.last().unwrap());
        let lists = format!("size: {:?}; halo: {:?}; ranks: {:?}", Vec::from_iter(&sizes), Vec::from_iter(&halos), Vec::from_iter(&ranks));
        let found = cases(&format!("{lists}; exclude: {{size: {size}, halo: {halo}}}"));
        prop_assert_eq!(found.len(), (sizes.len() * halos.len() - 1) * ranks.len());
        prop_assert!(found.iter().all(|case| (case.size.first(), case.halo.along_axes(3)[0]) != (*size, *halo) && case.exact_grid().ranks() == case.ranks.get()));
        for case in found {
            prop_assert_eq!(case.parameters().case().unwrap(), case);
        }
    }

    #[test]
    fn no_value_makes_the_parser_panic(key in prop::sample::select(Key::ALL), value in "[0-9xXkM,. \\[\\]{}:é*&-]{0,12}") {
        if let Ok(suite) = parse(&format!("sweep:\n  workload: [halo, jacobi, collective, spawn]\n  {key}: {value}\n  <<: {{size: 8}}")) {
            suite.cases.iter().for_each(|case| drop(case.why_invalid()));
        }
    }
}
