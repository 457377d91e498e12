//! Writes the suite that stands for the captured programs.

use halobench_analysis::capture::{Profile, Replay, Traffic, WeightedCall};
use halobench_dataset::Run;
use halobench_model::{Dtype, Key, Op, Pattern, human_bytes};
use halobench_report::capture::{coverage, launch_name};
use itertools::Itertools;
use serde_json::json;

/// The keys of a program's case that the captured cases keep, unless they have their defaults.
const PLACEMENT: [Key; 2] = [Key::CoresPerRank, Key::Bind];

/// Such as `8KiB`, or `8KiB_2` for the second pattern whose largest message has about that size.
fn pattern_name(pattern: &Pattern, taken: &[String]) -> String {
    let largest = pattern.0.iter().map(|own| own.bytes).max().unwrap_or(0);
    let unit = 1024_u64.pow(largest.checked_ilog(1024).unwrap_or(0));
    let size = human_bytes((largest + unit / 2) / unit * unit).replace(' ', "");
    let names = (2..).map(|number| format!("of_{size}_{number}"));
    let mut names = [format!("of_{size}")].into_iter().chain(names);
    names.find(|name| !taken.contains(name)).expect("the numbers do not run out")
}

fn block(call: &WeightedCall, what: String) -> String {
    let case = call.profile.case.parameters();
    let usual = case.with_defaults(&PLACEMENT).with(Key::CoresPerRank, 1_i64);
    let placement = PLACEMENT.into_iter().filter(|&key| case.get(key) != usual.get(key));
    let mut keys = vec![what, format!("ranks: {}", call.ranks)];
    keys.extend((call.nodes > 1).then(|| format!("nodes: {}", call.nodes)));
    keys.extend(placement.map(|key| format!("{key}: {}", case.get(key))));
    let digits = if call.weight >= 100.0 { 1.0 } else { 100.0 };
    format!(
        "  - {{{}, data: fresh, weight: {}}}",
        keys.join(", "),
        ((call.weight * digits).round() / digits).max(0.01)
    )
}

pub fn text(run: &Run, mpi: &str, profiles: &[Profile], replay: &Replay) -> String {
    let (mut blocks, mut names, mut patterns) = (Vec::new(), Vec::new(), Vec::new());
    for call in &replay.calls {
        let what = match &call.traffic {
            Traffic::Pattern(pattern) => {
                let name = pattern_name(pattern, &names);
                let messages = pattern.0.iter().map(|own| {
                    format!("\n    - {{from: {}, to: {}, bytes: {}}}", own.from, own.to, own.bytes)
                });
                patterns.push(format!("  {name}:{}", String::from_iter(messages)));
                names.push(name.clone());
                format!("messages: {name}")
            }
            &Traffic::Collective { op, is_persistent, bytes, dtype } => {
                let mut keys = vec![format!("workload: collective, op: {op}")];
                keys.extend(
                    (!matches!(op, Op::Barrier | Op::Ibarrier)).then(|| format!("size: {bytes}")),
                );
                keys.extend((dtype != Dtype::F64).then(|| format!("dtype: {dtype}")));
                keys.extend(is_persistent.then(|| "calls: persistent".into()));
                keys.join(", ")
            }
        };
        blocks.push(block(call, what));
    }
    let launches = profiles.iter().map(|own| launch_name(own, profiles)).join("; ");
    let origin = format!(
        "The communication of {launches}, captured under {mpi} on {} on {}.",
        run.machine,
        run.day()
    );
    let advice = [
        "A block's `weight` is how often a rank makes its call. `compare`, `check` and `tune` use the weights.",
        "If the application communicates from GPU memory, run this with `--set backend=cuda` or `hip`.",
    ];
    let comments = [origin].into_iter().chain(coverage(replay)).chain(advice.map(String::from));
    let time_s: f64 = profiles.iter().map(Profile::time_s).sum();
    let mut lines =
        comments.map(|line| format!("# {}", line.replace(char::is_control, " "))).collect_vec();
    lines.extend([
        format!("name: {}", json!(format!("{}-captured", run.suite))),
        format!(
            "application_time: {}  # seconds, from MPI_Init to MPI_Finalize",
            (time_s * 1e6).ceil() / 1e6
        ),
        "repeats: auto\nbudget: 1m\n\nsweep:".into(),
    ]);
    lines.extend(blocks);
    lines.extend((!patterns.is_empty()).then(|| {
        "\n# What the ranks send between two waits, named after the largest message.\npatterns:"
            .into()
    }));
    lines.extend(patterns);
    lines.join("\n") + "\n"
}
