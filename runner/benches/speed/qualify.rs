//! Our operations against OSU's, and how soon and how surely `qualify` reaches its verdicts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;
use std::{env, fs};

use crate::support::{Lab, MPICH, OPEN_MPI};
use crate::{setting, show};

const SLOWED: &str = "MPI_Init MPI_Scan MPI_Iallgatherv MPI_Ibcast MPI_Neighbor_alltoallw MPI_Start MPI_Isend MPI_Put MPI_Get_accumulate MPI_Win_fence MPI_Comm_split";

/// The command of each of OSU's programs that has a counterpart and can run on `ranks`.
fn osu_commands(ranks: usize, sizes: &str) -> Option<Vec<String>> {
    let Ok(folder) = env::var("OSU") else {
        show(
            "OSU: not measured",
            vec!["set OSU to a folder with all of OSU's MPI programs, built for MPICH".into()],
        );
        return None;
    };
    let command = |name: String| {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_pair = has(&["latency", "bw"]) && !has(&["mbw"]);
        let fits = if ranks == 2 { !has(&["neighbor"]) } else { !is_pair };
        let options = if has(&["init", "barrier", "fop", "cas"]) { "" } else { sizes };
        let launcher = setting("OSU_LAUNCHER", "mpirun.mpich");
        (fits && !has(&["hello", "_mp", "fan"]))
            .then(|| format!("{launcher} -n {ranks} -bind-to core '{folder}/{name}' {options}"))
    };
    let names = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    Some(names.filter(|name| name.starts_with("osu_")).filter_map(command).collect())
}

/// Each round runs the suite `osu` and all of OSU's programs, and pairs them through `import` and `compare`.
pub fn osu() {
    let ranks: usize = setting("RANKS", "2").parse().unwrap();
    let Some(commands) = osu_commands(ranks, "-m 8:262144:32 -i 8192:2000:200") else { return };
    let lab = match env::var_os("HALOBENCH_SITE") {
        Some(_) => Lab::new(),
        None => Lab::with_site(&format!("mpi: {{mpich: {{{MPICH}}}}}")),
    };
    let suite = lab.run("suites osu").out.replace("to: 1MiB, times: 2", "to: 256KiB, times: 32");
    lab.write("osu.yaml", suite);
    for round in 1..=setting("REPEATS", "5").parse().unwrap() {
        lab.run(&format!(
            "run osu.yaml --no-report --set repeats=1 --set ranks={ranks} --label ours"
        ));
        let import = format!(
            "$halobench import osu.log --mpi osu --label osu --set ranks={ranks} --date 2020-01-01T00:00:{round:02}Z"
        );
        lab.shell(&format!("{{ {}; }} > osu.log; {import}", commands.join("; "))).exits(0);
    }
    let compared =
        lab.run("compare --by label --baseline osu --ignore mpi --run all --format json").json();
    let mut ratios = BTreeMap::<_, Vec<f64>>::new();
    for point in compared["points"].as_array().unwrap() {
        let keys = point.as_object().unwrap().iter().filter_map(|(key, value)| {
            Some((halobench_model::Key::any(key), value.as_str()?.into()))
        });
        let (family, ratio) = (
            halobench_model::Parameters::from_iter(keys).family(),
            point["ratio"].as_f64().unwrap(),
        );
        for size in
            [None, point["size"].as_u64()].into_iter().take(1 + usize::from(point["size"].is_u64()))
        {
            ratios.entry((family, size)).or_default().push(ratio);
        }
        if env::var_os("EACH").is_some() {
            println!(
                "{} {} {} {:.2} {ratio:.2}",
                point["op"],
                point["calls"],
                point["size"],
                point["baseline_us"].as_f64().unwrap()
            );
        }
    }
    let line = |((family, size), own): (&(_, Option<u64>), &Vec<f64>)| {
        format!(
            "{family}|{}|{}|{:.2}",
            size.map_or("all".into(), |size| size.to_string()),
            own.len(),
            halobench_model::median(own)
        )
    };
    show(
        "Our static time over OSU's: family, bytes, points, median ratio",
        ratios.iter().map(line).collect(),
    );
    let imported = lab.number(
        "SELECT count(*) FROM (SELECT DISTINCT op, calls FROM results WHERE label = 'osu')",
    );
    let points = compared["points"].as_array().unwrap().iter();
    let paired =
        BTreeSet::from_iter(points.map(|point| format!("{} {}", point["op"], point["calls"])));
    show(
        "Programs that were run, that were imported, and that have a counterpart",
        vec![format!("{}|{imported}|{}", commands.len(), paired.len())],
    );
}

/// Runs `qualify` on two entries of one MPI, of which the second has `slowed` take twice as long.
/// Gives the summary's headline and cause, the seconds to the first repeat after which `compare` says
/// `slower`, and those to the end.
fn qualified(tools: &str, compiler: &str, slowed: Option<&str>) -> String {
    let lab = Lab::new();
    let preload = |name| {
        format!("LD_PRELOAD: {}, TWICE: {name}", lab.library(compiler, "operations.c").display())
    };
    lab.write(
        "site.yaml",
        format!(
            "mpi: {{a: {{{tools}}}, b: {{{tools}, env: {{{}}}}}}}",
            slowed.map(preload).unwrap_or_default()
        ),
    );
    lab.run("build --site site.yaml").exits(0);
    let (start, budget) = (Instant::now(), setting("BUDGET", "6m"));
    let summary =
        lab.run(&format!("run qualify --site site.yaml --set budget={budget} --no-report")).out;
    let seconds = start.elapsed().as_secs_f64();
    let is_slower = |repeat: &i64| {
        lab.run(&format!("compare --baseline a --where repeat<={repeat}")).status == 3
    };
    let first = slowed.and((6..=lab.number("SELECT max(repeat) FROM results") as i64).find(is_slower)).map(|repeat| {
        lab.number(&format!(
            "SELECT round(86400 * (min(julianday(started)) - (SELECT min(julianday(started)) FROM launches))) FROM launches
             WHERE id >= (SELECT max(launch) FROM outcomes WHERE repeat = {repeat})"
        ))
    });
    let said = Vec::from_iter(summary.lines().skip(1).take(1 + usize::from(slowed.is_some())))
        .join("\n    ");
    format!(
        "{}|{}|{seconds:.0}\n    {said}",
        slowed.unwrap_or("identical"),
        first.map_or("-".into(), |own| own.to_string())
    )
}

/// The time to a verdict, beside that of one pass of OSU's programs at the same sizes and one more.
pub fn speed() {
    let Some(commands) = osu_commands(2, "-m 8:524288:16") else { return };
    let start = Instant::now();
    Lab::new().shell(&commands.join("; "));
    show(
        "One pass of OSU under MPICH: programs, seconds",
        vec![format!("{}|{:.0}", commands.len(), start.elapsed().as_secs_f64())],
    );
    let lines = [None, Some("MPI_Scan")].map(|slowed| qualified(MPICH, "mpicc.mpich", slowed));
    show(
        "qualify under MPICH: the candidate, seconds to its first `slower`, seconds to the end",
        lines.into(),
    );
}

/// Five runs of identical entries, and one for each slowed function.
pub fn sureness() {
    let functions = setting("SLOWED", SLOWED);
    let identical = vec![None; setting("REPEATS", "5").parse().unwrap()];
    for slowed in identical.into_iter().chain(functions.split_whitespace().map(Some)) {
        let heading = "qualify under Open MPI: the candidate, seconds to its first `slower`, seconds to the end";
        show(heading, vec![qualified(OPEN_MPI, "mpicc.openmpi", slowed)]);
    }
}
