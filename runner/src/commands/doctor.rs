//! `doctor`: tries each MPI build and GPU, and lists what it found.

use anyhow::Result;
use clap::Args;
use halobench_model::protocol::Provenance;
use halobench_model::{Flow, Op};
use halobench_report::{Cell, Table, Tone, cells, counted, section};
use halobench_results::secrets::{mask_known, mask_variable};
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::arguments::MpiChoice;
use super::trial_launches::with_trial_launches;
use super::{Printing, Shared};
use crate::execute::{by_variable, check_install, report_settings};
use crate::exit::{BadInput, Exit};
use crate::output::note;
use crate::site::{MpiInstall, Site, default_machine, local_cores, scheduler_for};

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    mpis: MpiChoice,
    /// Instead, list each MPI's settings that have this word in their name, with defaults and help
    #[arg(long, value_name = "WORD")]
    settings: Option<String>,
    /// List the algorithms of nonblocking and neighbourhood collectives too
    #[arg(long, conflicts_with = "settings")]
    algorithms: bool,
    #[command(flatten)]
    printing: Printing,
}

#[derive(Serialize)]
struct Finding {
    mpi: Option<String>,
    name: String,
    found: String,
    /// False for a problem that keeps an MPI build from being measured. A missing GPU is not one.
    ok: bool,
}

#[derive(Serialize)]
struct ListedSetting {
    mpi: String,
    name: String,
    /// The value under the site's entry, if the library tells it.
    default: Option<String>,
    choices: Vec<String>,
    help: String,
}

/// The settings with `word` in their name, or if there are none, those with it in their help.
fn matching_settings(mpi: &str, reported: &Provenance, word: &str) -> Vec<ListedSetting> {
    let (all, word) = (by_variable(reported), word.to_lowercase());
    let has_word = |text: &str| text.to_lowercase().contains(&word);
    let by_name = all.iter().any(|(name, _)| has_word(name));
    let found = all
        .into_iter()
        .filter(|(name, setting)| has_word(if by_name { name } else { &setting.help }));
    let listed = found.map(|(name, setting)| ListedSetting {
        mpi: mpi.to_owned(),
        name,
        default: setting.value.as_ref().map(|value| mask_variable(&setting.name, value).into()),
        choices: setting.choices.clone(),
        help: setting.help.split_whitespace().join(" "),
    });
    listed.sorted_by(|a, b| a.name.cmp(&b.name)).collect()
}

fn list_settings(shared: &Shared, site: &Site, word: &str, printing: Printing) -> Result<Exit> {
    let mut settings = Vec::new();
    let problems = with_trial_launches(shared, |context| {
        let mut list = |(mpi, entry): (&String, _)| {
            let reported = MpiInstall::prepare(mpi, entry)
                .and_then(|install| report_settings(context, &install));
            let listed =
                reported.map(|reported| settings.extend(matching_settings(mpi, &reported, word)));
            listed.err().map(|error| format!("error: {mpi}: {error:#}"))
        };
        site.mpi.iter().filter_map(&mut list).collect()
    })?;
    problems.iter().for_each(note);
    if settings.is_empty() && problems.is_empty() {
        note(format!("no setting has `{word}` in its name or its help"));
    }
    let row = |setting: &ListedSetting| {
        let choices = Some(setting.choices.join(", ")).filter(|list| !list.is_empty());
        let help =
            setting.help.clone() + &choices.map(|list| format!(" [{list}]")).unwrap_or_default();
        cells![&setting.mpi, &setting.name, setting.default.as_deref(), help]
    };
    let table = Table::block(["mpi", "name", "default", "help"], settings.iter().map(row));
    printing.print(|| Ok(vec![section("", [table])]), || Ok(json!({"settings": settings})))?;
    Ok(if problems.is_empty() { Exit::Success } else { Exit::Failed })
}

pub fn doctor(shared: &Shared, args: &DoctorArgs) -> Result<Exit> {
    let mut site = shared.site()?;
    if let Some(word) = &args.settings {
        site.complete(&args.mpis.mpi)?;
        return list_settings(shared, &site, word, args.printing);
    }
    let general = |name: &str, found: String, ok| Finding {
        mpi: None,
        name: name.into(),
        found: mask_known(&found).into(),
        ok,
    };
    let tool = |name, without: &str| {
        which::which(name)
            .map_or(format!("not found; {without}"), |path| path.display().to_string())
    };
    let machine = site.machine.clone().unwrap_or_else(default_machine);
    let submit_program = scheduler_for(&site.batch).0.names().submit_program;
    let mut findings = vec![
        general("machine", format!("{machine}, {} here", counted(local_cores(), "core")), true),
        general("cargo", tool("cargo", "it is needed only to build workers"), true),
        general(submit_program, tool(submit_program, "it is needed only by `submit`"), true),
    ];
    match site.complete(&args.mpis.mpi) {
        Err(error) if !error.is::<BadInput>() => {
            findings.push(general("MPI", error.to_string(), false))
        }
        other => other?,
    }

    let is_listed = |op: Op| {
        args.algorithms || (op.is_blocking() && !op.flow().is_some_and(Flow::is_among_neighbors))
    };
    site.give_srun_the_account();
    with_trial_launches(shared, |context| {
        for (mpi, entry) in &site.mpi {
            let finding = |name: &str, found, ok| Finding {
                mpi: Some(mpi.clone()),
                ..general(name, found, ok)
            };
            let outcome = check_install(mpi, entry, context, is_listed, &mut |name, found| {
                findings.push(finding(name, found, true))
            });
            findings
                .extend(outcome.err().map(|error| finding("problem", format!("{error:#}"), false)));
        }
        findings.iter().filter(|finding| !finding.ok).map(|finding| finding.found.clone()).collect()
    })?;
    let healthy = findings.iter().all(|finding| finding.ok);

    let row = |finding: &Finding| {
        let tone = if finding.ok { Tone::Plain } else { Tone::Bad };
        cells![finding.mpi.as_deref(), Cell::text(&finding.name).toned(tone), &finding.found]
    };
    let table = Table::block(["mpi", "what", "found"], findings.iter().map(row));
    args.printing.print(
        || Ok(vec![section("", [table])]),
        || Ok(json!({"ok": healthy, "findings": findings})),
    )?;
    Ok(if healthy { Exit::Success } else { Exit::Failed })
}
