//! The answer comes first: at the end of `run`, and on the report's first screen and printed page.

use serde_json::json;

use crate::faults::{faulty, with_entries};
use crate::support::{Lab, MPICH};
use crate::verdicts::{import, repeated};

const SCREENS: [[u32; 2]; 2] = [[1366, 768], [390, 844]];

/// The headline, if it and the top half of the picture are in view and nothing is too wide.
const FIRST_SCREEN: &str = "(picture => picture.top + picture.height / 2 < innerHeight && document.documentElement.scrollWidth <= innerWidth
    && document.querySelector('h1').textContent)(document.querySelector('header svg').getBoundingClientRect())";

/// 24 points under the MPIs `old` and `new`, of which `new` takes a fifth less time.
pub fn two_builds(has_wrong_data: bool) -> Lab {
    let lab = Lab::new();
    let mut rows = Vec::new();
    for (mpi, factor) in [("old", 1.0), ("new", 0.8)] {
        for (axis, size, halo) in itertools::iproduct!(["x", "y", "z"], [32, 64, 128, 256], [1, 2])
        {
            let mut keys = json!({"mpi": mpi, "axis": axis, "size": size, "halo": halo});
            if has_wrong_data && (mpi, axis, size, halo) == ("new", "y", 128, 2) {
                (keys["status"], keys["reason"]) = ("wrong".into(), "a ghost is stale".into());
            }
            rows.extend(repeated(keys, factor * f64::from(size * size * halo) / 100.0, 8));
        }
    }
    import(&lab, rows);
    lab
}

#[test]
fn run_ends_with_ten_lines_at_most() {
    let lab = Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}"));
    lab.write("suite.yaml", "{repeats: 3, sweep: {axis: [x, z], size: [16, 32, 64], halo: [1, 99], method: [datatype, direct]}}");
    let summary = lab.run("run suite.yaml").exits(0).prints("method is").prints("36 skipped");
    assert!(summary.out.lines().count() <= 10, "{}", summary.out);
    assert!(summary.out.trim_end().ends_with("halobench-out/report.html"));
    assert!(lab.run("run suite.yaml --format table").exits(0).out.lines().count() > 24);
}

/// The shape of the `gpu` suite: `datatype` is so slow that it is measured at one size only.
#[test]
fn methods_are_ranked_where_the_usual_baseline_has_few_points() {
    let (lab, mut rows) = (Lab::new(), Vec::new());
    let methods = [
        ("packed", "staged", 400.0),
        ("packed", "aware", 200.0),
        ("direct", "auto", 100.0),
        ("datatype", "auto", 40_000.0),
    ];
    for ((method, route, time), size) in itertools::iproduct!(methods, [64, 256, 1024]) {
        let keys = json!({"backend": "cuda", "method": method, "route": route, "size": size});
        rows.extend(repeated(keys, time, if method == "datatype" && size > 64 { 0 } else { 8 }));
    }
    import(&lab, rows);
    lab.run("report").exits(0);
    let page = lab.read("halobench-out/report.html");
    assert!(page.contains("The best method is direct: it takes 65% less time"), "{page:.3000}");

    let best = lab.run("best --over method --format json").exits(0).json();
    let routes = best["points"].as_array().unwrap().iter().map(|own| &own["route"]);
    assert_eq!(routes.filter(|route| *route == "aware").count(), 3, "{best:.3000}");

    lab.run("report --by method --baseline datatype").exits(0);
    let page = lab.read("halobench-out/report.html");
    assert!(page.contains("direct is faster than datatype: it takes 0.0025 times as long"));
    lab.run("compare --by method --baseline datatype").exits(0).prints("direct takes 0.0025 (");
}

#[test]
fn wrong_data_is_the_first_line_of_a_run() {
    let lab = with_entries(|lab| faulty(lab, "mpich", "shift"));
    let ran = lab.sweep("{repeats: 1, sweep: {axis: z, size: [6, 8], method: packed}}").exits(1);
    assert!(ran.out.lines().nth(1).unwrap().starts_with("Wrong data: "), "{}", ran.out);
}

#[test]
fn the_first_screen_and_page_have_the_verdict_and_the_picture() {
    for (has_wrong_data, headline) in [
        (false, "new is faster than old: it takes 20% less time"),
        (true, "Wrong data: new gave corrupted results in 1 case (axis=y halo=2 size=128)"),
    ] {
        let lab = two_builds(has_wrong_data);
        lab.run("report").exits(0);
        for screen in SCREENS {
            let found = lab.in_window(screen, FIRST_SCREEN);
            assert!(found.starts_with(headline), "{screen:?}: {found}");
        }
        let pages = lab.printed_pages();
        assert!(pages[0].contains(headline) && pages[0].contains("slower →"), "{}", pages[0]);
        assert_eq!(pages.concat().matches(" 8/8").count(), 48 - usize::from(has_wrong_data));
    }
}

/// `points` sizes over `nights`. The size 9 steps up by 30% two thirds of the way through, when the
/// MPI changes, and the size 10 drifts up by as much in all.
fn history(nights: i64, points: u32) -> Lab {
    let lab = Lab::new();
    let row = |(night, size): (i64, u32)| {
        let started = jiff::Timestamp::from_second(1_735_700_000 + 86_400 * night).unwrap();
        let is_late = night >= nights * 2 / 3;
        let factor = match size {
            9 if is_late => 1.3,
            10 => 1.0 + 0.3 * night as f64 / nights as f64,
            _ => 1.0,
        };
        let version = if is_late { "v2" } else { "v1" };
        (
            json!({"run": night + 1, "started": started.to_string(), "mpi_version": version, "axis": "z", "size": size}),
            10.0 * factor,
        )
    };
    import(&lab, itertools::iproduct!(0..nights, 8..8 + points).map(row));
    lab
}

#[test]
fn the_heat_map_is_filtered_and_leads_to_the_curves() {
    let lab = history(30, 100);
    lab.run("accept 3 --note 'as delivered'").exits(0);
    lab.run("report").exits(0);
    let shown = "[...document.querySelectorAll('.row[id]')].filter(row => row.offsetHeight).map(row => row.firstChild.textContent)";
    assert_eq!(
        lab.in_browser(&format!("[{shown}.length, {shown}.slice(0, 2).sort()]")),
        "100,size=10,size=9"
    );
    let filter = "(box => { box.value = 'size=9'; box.dispatchEvent(new Event('input')) })(document.querySelector('.heat input'))";
    assert_eq!(
        lab.in_browser(&format!("({filter}, [{shown}, document.querySelector('output').value])")),
        "size=9,1 of 100 points"
    );

    let curves = "[...document.querySelectorAll('.curve')].filter(curve => curve.offsetHeight).map(curve => curve.parentNode.id)";
    let follow = format!("[{curves}.length, (document.querySelector('#p2 a').click(), {curves})]");
    assert_eq!(lab.in_browser(&follow), "0,p2");
    let hover = "(strip => { strip.dispatchEvent(new MouseEvent('mousemove', {bubbles: true, clientX: strip.getBoundingClientRect().right - 1})); return strip.title })(document.querySelector('#p1 a'))";
    assert!(lab.in_browser(hover).starts_with("2025-01-30: 1."));
    let marks =
        lab.in_browser("[...document.querySelectorAll('.events b')].map(mark => mark.title)");
    assert!(marks.contains("as delivered") && marks.contains("from v1 to v2"), "{marks}");
    let dead = "[...document.links].filter(link => !document.querySelector(link.hash)).length";
    assert_eq!(lab.in_browser(dead), "0");
}

#[test]
fn a_year_of_500_points_fits_5_mb_and_names_its_step_and_drift() {
    let lab = history(365, 500);
    lab.run("report").exits(0);
    let page = lab.read("halobench-out/report.html");
    assert!(page.len() < 5_000_000 && page.matches("class=\"row\" id=").count() == 500);
    let header = page.split("</header>").next().unwrap().split("<header>").nth(1).unwrap();
    assert!(
        header.contains("by a drift")
            && header.contains("slower since run 244 of 2025-09-01, when `library` changed"),
        "{header:.2000}"
    );
}
