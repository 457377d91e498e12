//! How many points `repeats: auto` settles with real launches, and what `tune` finds.

use std::time::Instant;

use crate::support::{Lab, OPEN_MPI};
use crate::{setting, show};

/// `compare-mpi` on two identical entries, and with every exchange of one made a fifth longer.
pub fn settling() {
    let line = |(name, variables): (&str, Option<&str>)| {
        let lab = Lab::new();
        let preload = |more| {
            format!("LD_PRELOAD: {}, {more}", lab.library("mpicc.openmpi", "slower.c").display())
        };
        let env = variables.map(preload).unwrap_or_default();
        lab.write(
            "site.yaml",
            format!("mpi: {{a: {{{OPEN_MPI}}}, b: {{{OPEN_MPI}, env: {{{env}}}}}}}"),
        );
        lab.run("build --site site.yaml").exits(0);
        let start = Instant::now();
        lab.run(&format!(
            "run compare-mpi --site site.yaml --set ranks={} --no-report",
            setting("RANKS", "2")
        ))
        .exits(0);
        let seconds = start.elapsed().as_secs_f64();
        let result = lab.run("compare --baseline a --format json").json();
        let count = |verdict| {
            result["points"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|point| point["verdict"] == verdict)
                .count()
        };
        let [slower, faster, same] = ["slower", "faster", "same"].map(count);
        let (ratio, timed) = (
            result["overall"][0]["ratio"].as_f64().unwrap(),
            lab.number("SELECT sum(time_us) / 1e6 FROM samples"),
        );
        let tails = result["points"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|point| point["cause"] == "tail")
            .count();
        format!(
            "{name}|{slower}|{tails}|{faster}|{same}|{ratio:.3}|{seconds:.0}|{:.2}",
            timed / seconds
        )
    };
    let heading = "compare-mpi: slower, of those by their tail, faster and same of 24 points, overall ratio, seconds, share of them timed";
    for second_entry in
        [("identical", None), ("a fifth slower", Some("")), ("one in 50 stalls", Some("STALLS: 1"))]
    {
        show(heading, vec![line(second_entry)]);
    }
}

/// The gain that `tune` states for the eager limit, and the gain of its `tuned.yaml` in another run.
pub fn tuning() {
    let lab = Lab::with_site(&format!("mpi: {{openmpi: {{{OPEN_MPI}}}}}"));
    let tuned = lab
        .run("tune tune-eager --over env.OMPI_MCA_btl_vader_eager_limit --no-report --format json")
        .exits(0)
        .json();
    let launches = lab.number("SELECT count(*) FROM launches");
    lab.write(
        "site.yaml",
        format!("{}  default: {{{OPEN_MPI}}}", lab.read("halobench-out/tuned.yaml")),
    );
    lab.sweep("{repeats: 12, sweep: {workload: p2p, size: {from: 2KiB, to: 64KiB, times: 2}}}")
        .exits(0);
    let again = lab.run("compare --baseline default --format json").json();
    let line = |name: String, judged: &serde_json::Value| {
        let [ratio, low, high] =
            ["ratio", "low", "high"].map(|name| judged[name].as_f64().unwrap());
        format!("{name}|{ratio:.2}|{low:.2}|{high:.2}")
    };
    let winner = format!("{} after {launches} launches", tuned["overall"]["best"]);
    show(
        "tune-eager: ratio, low, high",
        vec![line(winner, &tuned["overall"]), line("tuned.yaml".into(), &again["overall"][0])],
    );
}
