//! Seeded properties of decompositions, halo plans and the keys' parsers.

use halobench_model::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn case(text: &str) -> Result<Case, InvalidInput> {
    let settings = text.split(' ').map(|pair| {
        let (key, value) = pair.split_once('=').unwrap();
        Key::named(key)?.parse(value)
    });
    Case::resolve(&settings.collect::<Result<Vec<_>, _>>()?)
}

fn cells(region: Region) -> impl Iterator<Item = [usize; 3]> {
    let [nx, ny, _] = region.cells;
    let offsets = (0..region.volume()).map(move |n| [n % nx, n / nx % ny, n / (nx * ny)]);
    offsets.map(move |offset| [0, 1, 2].map(|axis| region.start[axis] + offset[axis]))
}

prop_compose! {
    fn legal_cases()(
        grid in [1..6usize, 1..4usize, 1..4usize],
        spare in [0..7usize, 0..7usize, 0..7usize],
        halo in [1..4usize, 0..3usize, 0..3usize],
        turn in 0..3usize,
        axis in prop::sample::select(Axis::ALL),
        flat: bool,
        periodic in prop::sample::select(&["true", "false", "x", "y", "z", "xy", "xz", "yz"]),
        fields in 1..5usize,
        method in prop::sample::select(&["packed", "shift"]),
    ) -> Case {
        let dims = if flat && axis != Axis::Z { 2 } else { 3 };
        let mut halo = halo;
        halo[..dims].rotate_left(turn % dims);
        axis.single().into_iter().for_each(|only| halo[only] = halo[only].max(1));
        let join = |of: [usize; 3]| of.map(|n| n.to_string())[..dims].join("x");
        let size = join([0, 1, 2].map(|axis| grid[axis] * halo[axis].max(1) + spare[axis]));
        let (grid, halo) = (join(grid), join(halo));
        case(&format!("grid={grid} size={size} halo={halo} axis={axis} periodic={periodic} fields={fields} method={method}")).unwrap()
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_ghost_is_written_once_from_the_right_global_cell(case in legal_cases()) {
        prop_assert_eq!(case.why_invalid(), None);
        let split = case.decomposition();
        let plans: Vec<_> = (0..case.ranks.get()).map(|r| HaloPlan::of(&split, case.axis, r)).collect();
        let links: Vec<_> = plans.iter().map(|plan| plan.links_under(case.method)).collect();
        let mut writes = std::collections::HashMap::<_, Vec<[usize; 3]>>::new();
        // Axis by axis, so that a ghost that `shift` forwards must have arrived in an earlier round.
        for round in 0..3 {
            let arrived = writes.clone();
            for sender in &plans {
                for link in links[sender.rank].iter().filter(|link| link.direction.leading_axis() == round) {
                    let back = links[link.peer].iter().find(|l| l.direction == link.direction.opposite()).unwrap();
                    prop_assert_eq!((back.peer, back.receive.cells), (sender.rank, link.send.cells));
                    for (from, to) in cells(link.send).zip(cells(back.receive)) {
                        let is_own = (0..3).all(|a| (split.ghosts[a]..split.ghosts[a] + sender.block.cells[a]).contains(&from[a]));
                        prop_assert!(is_own || case.method == Method::Shift);
                        let own = || [0, 1, 2].map(|a| sender.block.origin[a] + from[a] - split.ghosts[a]);
                        let source = if is_own { own() } else { arrived[&(sender.rank, from)][0] };
                        writes.entry((link.peer, to)).or_default().push(source);
                    }
                }
            }
        }
        prop_assert!(case.method != Method::Shift || links.iter().all(|own| own.len() <= 6));
        for plan in &plans {
            for cell in cells(Region { start: [0; 3], cells: plan.padded() }) {
                let offset = [0, 1, 2].map(|a| cell[a] as i64 - split.ghosts[a] as i64);
                let outside: Vec<_> = (0..3).filter(|&a| !(0..plan.block.cells[a] as i64).contains(&offset[a])).collect();
                let global = [0, 1, 2].map(|a| plan.block.origin[a] as i64 + offset[a]);
                let exists = (0..3).all(|a| split.periodic[a] || (0..split.domain[a] as i64).contains(&global[a]));
                let exchanged = match case.axis {
                    Axis::All => !outside.is_empty(),
                    Axis::Faces => outside.len() == 1,
                    single => outside == [single.single().unwrap()],
                };
                let wrapped = [0, 1, 2].map(|a| global[a].rem_euclid(split.domain[a] as i64) as usize);
                let expected = if exists && exchanged { vec![wrapped] } else { vec![] };
                prop_assert_eq!(writes.remove(&(plan.rank, cell)).unwrap_or_default(), expected);
                prop_assert_eq!(plan.global(cell), wrapped);
            }
        }
    }

    #[test]
    fn blocks_tile_the_domain(case in legal_cases()) {
        let split = case.decomposition();
        let blocks = (0..case.ranks.get()).map(|rank| split.block(rank));
        let mut owned: Vec<_> = blocks.flat_map(|b| cells(Region { start: b.origin, cells: b.cells })).collect();
        let mut all: Vec<_> = cells(Region { start: [0; 3], cells: split.domain }).collect();
        owned.sort();
        all.sort();
        prop_assert_eq!(owned, all);
    }

    #[test]
    fn traffic_equals_a_count_over_every_rank(case in legal_cases()) {
        let split = case.decomposition();
        let sent: Vec<u64> = (0..case.ranks.get())
            .map(|r| HaloPlan::of(&split, case.axis, r).links_under(case.method).iter().filter(|l| l.peer != r).map(|l| (l.send.volume() * 8 * case.fields.get()) as u64).sum())
            .collect();
        let traffic = case.traffic().unwrap();
        prop_assert_eq!(Some(&traffic.send_bytes), sent.iter().max());
        prop_assert_eq!(Some(&traffic.send_bytes_min), sent.iter().min());
    }

    #[test]
    fn no_text_panics_a_key_or_its_case(text in "[0-9]{0,20}[ xX,.eEkMiB×é-]{0,3}[0-9]{0,11}[x,]?[0-9]{0,3}") {
        for key in Key::ALL {
            let Ok(setting) = key.parse(&text) else { continue };
            prop_assert_eq!(setting.key(), *key);
            let settings = [Key::Size.parse("64").unwrap(), Key::Axis.parse("x").unwrap(), setting];
            if let Ok(case) = Case::resolve(&settings) && case.why_invalid().is_none() {
                let sent = case.traffic().map_or(0, |traffic| traffic.send_bytes);
                prop_assert!(case.footprint().host_bytes >= sent);
            }
        }
    }

    #[test]
    fn a_case_survives_being_stored(case in legal_cases()) {
        prop_assert_eq!(case.parameters().case(), Ok(case));
    }

    #[test]
    fn all_grids_are_those_of_a_search(ranks in 1..65usize, dims in 2..4usize) {
        let every = cells(Region { start: [1; 3], cells: [ranks, ranks, if dims == 3 { ranks } else { 1 }] });
        let mut expected: Vec<_> = every.filter(|&grid| Grid(grid).ranks() == ranks).collect();
        expected.sort();
        prop_assert_eq!(Vec::from_iter(Grid::all(ranks, dims).iter().map(|grid| grid.0)), expected);
    }

    #[test]
    fn sizes_survive_printing(edges in [1..9999u64, 1..9999u64, 1..9999u64]) {
        for size in [Size::Number(edges[0]), Size::Plane([edges[0], edges[1]]), Size::Volume(edges)] {
            prop_assert_eq!(Size::parse(&size.to_string()), Ok(size));
        }
    }
}

#[test]
fn units_mean_what_they_say() {
    let four_mebibytes = ["4M", "4 MiB", "4mib", "4096K", "4Mi", "4194304"];
    for text in four_mebibytes {
        assert_eq!(Size::parse(text).unwrap().first(), 4 << 20, "{text}");
    }
    assert_eq!(Size::parse("4 MB"), Ok(Size::Bytes(4_000_000)));
    assert_eq!(Size::parse("1.5KiB"), Ok(Size::Bytes(1536)));
    for text in ["1.5", "-4", "4 Mbit", "nan", "1e400", "9999999x9999999x9999999", ""] {
        assert!(Size::parse(text).is_err(), "{text}");
    }
    assert_eq!([65536, 1536, 8].map(human_bytes), ["64 KiB", "1.5 KiB", "8 B"]);
}

#[test]
fn grids_and_bytes_worked_out_by_hand() {
    for (keys, grid, most, least, remote, own) in [
        ("ranks=1 size=10", "1x1x1", 0, 0, 0, 6),
        ("ranks=2 size=10 axis=x", "2x1x1", 1600, 1600, 2, 0),
        ("ranks=2 size=10 axis=x grid=auto", "1x1x2", 0, 0, 0, 2),
        ("ranks=4 size=11", "1x2x2", 4 * 66 * 8, 4 * 55 * 8, 4, 2),
        ("ranks=3 size=9 axis=y periodic=no", "1x3x1", 1296, 648, 2, 0),
        ("ranks=4 size=8x8 axis=all dtype=f32", "2x2x1", 80, 80, 8, 0),
        ("ranks=8 size=4 scaling=weak", "2x2x2", 768, 768, 6, 0),
        ("ranks=2 size=10 method=copy", "1x1x2", 0, 0, 0, 6),
        ("ranks=2 size=10 axis=x fields=3 layout=interleaved", "2x1x1", 4800, 4800, 2, 0),
        ("grid=2x2x2 size=4 scaling=weak halo=2x1x0 periodic=x", "2x2x2", 640, 640, 3, 0),
        ("ranks=8 size=4 scaling=weak axis=all method=shift", "2x2x2", 152 * 8, 152 * 8, 6, 0),
        ("grid=2x1x1 size=4 scaling=weak axis=all method=shift", "2x1x1", 256, 256, 2, 4),
        ("ranks=100000 size=10000", "40x50x50", 2_240_000, 2_240_000, 6, 0),
    ] {
        let case = case(keys).unwrap();
        let expected = Traffic {
            send_bytes: most,
            send_bytes_min: least,
            remote_faces: Some(remote),
            self_faces: Some(own),
        };
        assert_eq!(case.exact_grid().to_string(), grid, "{keys}");
        assert_eq!(case.traffic(), Some(expected), "{keys}");
    }
}

#[test]
fn impossible_corners_have_a_reason() {
    for (keys, reason) in [
        ("size=4 halo=3 axis=z", "wider than a rank's block"),
        ("size=8 halo=2x1", "does not have 3 dimensions"),
        ("size=8 workload=jacobi halo=1x0", "needs a halo along x and along y"),
        ("size=2048 fields=600", "MPI cannot count"),
        ("size=8x8 axis=z", "no z axis"),
        ("size=2 ranks=3 axis=x", "fewer cells along x"),
        ("size=8 ranks=4 nodes=3", "do not make 3 nodes"),
        ("size=8 workload=collective dtype=bool", "no arithmetic on bool"),
        ("size=8 workload=jacobi order=16,32", "not among the meshes"),
        ("size=8 backend=hip method=datatype route=staged", "route"),
    ] {
        let found = case(keys).unwrap().why_invalid().unwrap_or_default();
        assert!(found.contains(reason), "{keys}: {found}");
    }
}

#[test]
fn unused_keys_do_not_tell_cases_apart() {
    assert_eq!(case("size=8 route=staged op=bcast"), case("size=8x8x8"));
    assert_eq!(case("size=8 backend=CUDA").unwrap().method, Method::Packed);
}
