//! Setting one MPI against itself, on simulated times with a known truth.

use halobench_analysis::{Guideline, Guidelines};
use halobench_dataset::{Group, Row};
use halobench_model::{Case, Key, Op, Workload};

mod noise;
use noise::{Noise, share};

fn group(keys: &str, times: impl Iterator<Item = f64>) -> Group {
    let settings = keys
        .split(' ')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| Key::any(key).parse(value).unwrap());
    let rows =
        times.zip(1..).map(|(time, repeat)| Row { repeat, time_us: Some(time), ..Row::default() });
    let case = Case::resolve(&Vec::from_iter(settings)).unwrap().parameters().into();
    Group { case, mpi: "m".into(), rows: rows.collect(), ..Group::default() }
}

/// Every collective at four sizes. Unless `slowdown` says otherwise all take the same time, so that most
/// relations only just hold. The noise is 6%, and one time in 50 is up to five times as long.
fn diagnosed(noise: &mut Noise, repeats: usize, slowdown: impl Fn(Op, u64) -> f64) -> Guidelines {
    let mut groups = Vec::new();
    for &op in
        Op::ALL.iter().filter(|op| op.workload() == Workload::Collective && Key::Size.suits(**op))
    {
        for size in [8, 2048, 32768, 524288] {
            let time = |_| {
                let wild = if noise.happens(0.02) { 1.5 + 3.5 * noise.0.f64() } else { 1.0 };
                1000.0 * slowdown(op, size) * wild * noise.normal(0.06).exp()
            };
            groups.push(group(
                &format!("workload=collective op={op} ranks=4 size={size}"),
                (0..repeats).map(time),
            ));
        }
    }
    Guidelines::of(&groups, |_| true)
}

mod simulations {
    use super::*;

    #[test]
    fn it_is_silent_while_the_relations_hold() {
        for repeats in [3, 6, 20] {
            assert!(
                share(100, |noise| diagnosed(noise, repeats, |_, _| 1.0).slow.is_empty()) >= 0.95
            );
        }
        // With heavy tails: Student's t with three degrees of freedom.
        let pair = |noise: &mut Noise| {
            ["reduce", "allreduce"].map(|op| {
                group(
                    &format!("workload=collective op={op} size=8"),
                    (0..3).map(|_| noise.student(0.06).exp()),
                )
            })
        };
        assert!(
            share(1000, |noise| Guidelines::of(&pair(noise), |_| true).slow.is_empty()) >= 0.95
        );
    }

    #[test]
    fn it_finds_a_planted_delay_and_blames_nothing_else() {
        for (factor, least) in [(1.5, 0.85), (2.0, 0.95)] {
            let slowdown = |op, size| if op == Op::Reduce && size >= 32768 { factor } else { 1.0 };
            let is_found = |noise: &mut Noise| {
                let slow = diagnosed(noise, 6, slowdown).slow;
                !slow.is_empty()
                    && slow
                        .iter()
                        .all(|own| own.case.op() == Some(Op::Reduce) && own.sizes[0] >= 32768)
            };
            assert!(share(100, is_found) >= least);
        }
    }
}

fn found(cases: &[(&str, f64)]) -> Vec<(Guideline, String, f64)> {
    let groups = cases.iter().map(|(keys, time)| {
        group(keys, [1.0, 1.01, 0.99, 1.0].into_iter().map(|noise| noise * time))
    });
    let slow = Guidelines::of(&Vec::from_iter(groups), |_| true).slow.into_iter();
    slow.map(|own| {
        (own.guideline, own.case.get(Key::Op).to_string(), own.judgement.ratio.unwrap().round())
    })
    .collect()
}

#[test]
fn each_kind_of_relation_is_found() {
    let of = |keys: [(&str, f64); 3]| {
        let keys = keys.map(|(keys, time)| (format!("workload=collective ranks=4 {keys}"), time));
        found(&keys.each_ref().map(|(keys, time)| (keys.as_str(), *time)))
    };
    let together = [
        ("op=allreduce size=4096", 30.0),
        ("op=reduce_scatter_block size=4096", 6.0),
        ("op=allgather size=1024", 4.0),
    ];
    assert_eq!(of(together), [(Guideline::Composition, "allreduce".into(), 3.0)]);
    // A quarter of the vector is needed, and a smaller message proves nothing.
    assert_eq!(of([together[0], together[1], ("op=allgather size=512", 4.0)]), []);
    let larger = [("op=bcast size=8", 1.0), ("op=bcast size=64", 8.0), ("op=bcast size=512", 4.0)];
    assert_eq!(of(larger), [(Guideline::LargerMessage, "bcast".into(), 2.0)]);
    let plain =
        [("op=alltoall size=8", 4.0), ("op=alltoallv size=8", 2.0), ("op=ialltoallv size=8", 0.1)];
    assert_eq!(of(plain), [(Guideline::DoesMore, "alltoall".into(), 2.0)]);
    assert_eq!(
        of([
            ("op=alltoall size=8 algorithm=ring", 4.0),
            plain[1],
            ("op=alltoallv size=8 ranks=2", 0.1)
        ]),
        []
    );
    // halobench's `gatherv` is in place, and so has one copy less to make.
    assert_eq!(
        of([("op=gather size=512KiB", 60.0), ("op=gatherv size=512KiB", 45.0), larger[0]]),
        []
    );
    let halos = [("axis=x size=64 method=datatype", 9.0), ("axis=x size=64 method=packed", 3.0)];
    assert_eq!(found(&halos)[0].0, Guideline::PackedByHand);
}
