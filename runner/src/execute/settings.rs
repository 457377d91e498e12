//! Checks the environment variables of a case and of the site file against the settings that the MPI library knows.
//! Libraries ignore a misspelt name in silence, and sweeping it would give a flat curve.

use std::collections::BTreeMap;
use std::rc::Rc;

use halobench_model::protocol::{ControlVariable, Provenance};
use halobench_model::{Variables, nearest, setting_number};

use crate::algorithms::{Catalog, Changes, DYNAMIC_RULES};
use crate::site::MpiTools;

const OPEN_MPI: &str = "OMPI_MCA_";
const MPICH: &str = "MPIR_CVAR_";

/// The prefixes of variables that only one family of MPI libraries reads, with that family.
const FAMILIES: [(&str, &str); 6] = [
    (OPEN_MPI, "Open MPI"),
    (MPICH, "MPICH"),
    ("MPICH_", "MPICH"),
    ("I_MPI_", "Intel(R) MPI"),
    ("MV2_", "MVAPICH"),
    ("MVP_", "MVAPICH"),
];

/// MPICH knows the settings of all its devices, although a build has only one. Each entry is a
/// prefix of settings, and a part of the name of the device that reads them.
const DEVICES: [(&str, &str); 5] = [
    ("CH3_", "ch3"),
    ("NEMESIS_", "ch3"),
    ("CH4_", "ch4"),
    ("CH4_OFI_", "ofi"),
    ("CH4_UCX_", "ucx"),
];

/// The parts of Open MPI that run in its launcher, whose settings a rank cannot list.
const OF_LAUNCHER: [&str; 18] = [
    "errmgr", "ess", "grpcomm", "hwloc", "iof", "odls", "oob", "orte", "plm", "pmix", "prte",
    "ras", "regx", "rmaps", "rml", "routed", "rtc", "schizo",
];

/// What a library says about the variables of a case.
#[derive(Clone, Default)]
pub struct CheckedSettings {
    /// Why the case must be skipped, if it must.
    pub refusal: Option<String>,
    /// Provenance entries with the value that each checked setting really has.
    pub in_effect: Vec<(String, String)>,
    /// What the user should be told once.
    pub notes: Vec<String>,
    /// For each setting of the site file that has no effect, why.
    pub ignored: Vec<String>,
    /// The variables without which those of the case would have no effect.
    pub supplied: Changes,
    /// What the library said about its collectives, if it was asked.
    pub catalog: Option<Rc<Catalog>>,
}

/// Whether the library must be asked about `name`. Even a name with a mistake in its prefix, such
/// as `OMPI_MAC_btl`, is meant for it.
pub fn is_for_mpi(name: &str) -> bool {
    let name = name.to_uppercase();
    ["OMPI", "MPI"]
        .into_iter()
        .chain(FAMILIES.map(|family| family.0))
        .any(|start| name.starts_with(start))
}

/// The MPI settings that the site file gives in `setup`, `env` or `args`, except those that a case's
/// `variables` replace. Settings made by a loaded module are not the user's to fix, and are left out.
pub fn of_site(tools: &MpiTools, variables: &Variables) -> BTreeMap<String, String> {
    let entry = &tools.entry;
    let words = entry.setup.iter().flat_map(|setup| setup.split_whitespace());
    let assigned = words.filter_map(|word| Some(word.split_once('=')?.0));
    let in_setup =
        assigned.filter_map(|name| Some((name.to_owned(), tools.environment.get(name)?)));
    let in_args = entry.variables_in_args().map(|(name, value, _)| (name, value));
    let is_checked = |name: &str| {
        let part = name.strip_prefix(OPEN_MPI).and_then(|rest| rest.split('_').next());
        is_for_mpi(name)
            && !part.is_some_and(|part| OF_LAUNCHER.contains(&part))
            && !name.ends_with("mca_base_env_list")
            && variables.iter().all(|own| own.0 != name)
    };
    in_setup.chain(entry.env.clone()).chain(in_args).filter(|(name, _)| is_checked(name)).collect()
}

/// The reason for each of the site's `settings` that has no effect. Settings of another MPI family are not
/// reported, because entries often share one `env`.
pub fn ignored(
    settings: &BTreeMap<String, String>,
    reported: &Provenance,
    catalog: &Catalog,
) -> Vec<String> {
    let why = |(name, value): (&String, &String)| {
        let unread = || match catalog.needs(name) {
            Ok(needed) => needed
                .contains_key(DYNAMIC_RULES)
                .then(|| format!("{name} has no effect without {DYNAMIC_RULES}=1")),
            Err(why) => Some(format!("{name} has no effect: {why}")),
        };
        CheckedSettings::default().add(name, Some(value), reported).err().or_else(unread)
    };
    settings
        .iter()
        .filter(|(name, _)| other_family(name, reported).is_none())
        .filter_map(why)
        .collect()
}

pub fn unchecked_note(name: &str) -> String {
    format!(
        "note: halobench confirms that {name} reaches every rank, but cannot check its spelling or that anything reads it"
    )
}

fn is_open_mpi(reported: &Provenance) -> bool {
    reported.mca_files.is_some()
}

/// The library's settings, each with the name of the environment variable that sets it.
pub fn by_variable(reported: &Provenance) -> Vec<(String, &ControlVariable)> {
    let prefix = if is_open_mpi(reported) { OPEN_MPI } else { "" };
    reported.settings.iter().map(|setting| (format!("{prefix}{}", setting.name), setting)).collect()
}

/// Whether a setting that was given `asked` has that value. Open MPI carries on with another when
/// it cannot read one: it takes `abc` for 0.
fn took_effect(asked: &str, setting: &ControlVariable, is_open_mpi: bool) -> bool {
    let Some(value) = &setting.value else { return true };
    let Some(held) = setting.number else {
        // Open MPI expands `~/`.
        return asked == value || asked.contains("~/");
    };
    let word = asked.trim().to_lowercase();
    let is_choice =
        |part: &str| setting.choices.iter().any(|choice| choice.eq_ignore_ascii_case(part.trim()));
    match setting_number(asked) {
        _ if value.eq_ignore_ascii_case(&word) => true,
        Some(number) if value == "true" => number != 0.0,
        Some(number) => number == held || number + 2_f64.powi(32) == held,
        None if ["t", "true", "y", "yes", "on", "enabled"].contains(&&*word) && held != 0.0 => true,
        None if ["f", "false", "n", "no", "off", "disabled"].contains(&&*word) && held == 0.0 => {
            true
        }
        // MPICH reports a choice only by its number, and refuses to start if given a wrong one.
        None => !is_open_mpi || (word.contains(',') && word.split(',').all(is_choice)),
    }
}

/// The family that `name` belongs to, if the library is not of that family.
fn other_family(name: &str, reported: &Provenance) -> Option<&'static str> {
    let &(_, family) = FAMILIES.iter().find(|family| name.starts_with(family.0))?;
    let belongs = match family {
        "Open MPI" => is_open_mpi(reported),
        // Intel MPI, MVAPICH and Cray's MPI all derive from MPICH.
        "MPICH" => !is_open_mpi(reported),
        _ => reported.library.version.contains(family),
    };
    (!belongs).then_some(family)
}

impl CheckedSettings {
    /// `reported` comes from a launch with `variables` that listed the settings.
    pub fn of(variables: &Variables, reported: &Provenance, catalog: Catalog) -> Self {
        let mut checked = Self::default();
        let mut check = |(name, value): &(&str, Option<String>)| {
            checked.add(name, value.as_deref(), reported)?;
            let needed = value.as_ref().map_or(Ok(Changes::new()), |_| catalog.needs(name));
            let needed = needed.map_err(|why| format!("{name} has no effect: {why}"))?;
            Catalog::contradiction(&needed, variables).map_or(Ok(()), Err)?;
            checked.supplied.extend(needed);
            Ok(())
        };
        let refusal =
            variables.iter().filter_map(|own| check(own).err()).collect::<Vec<String>>().join("; ");
        Self {
            refusal: Some(refusal).filter(|text| !text.is_empty()),
            catalog: Some(catalog.into()),
            ..checked
        }
    }

    fn add(
        &mut self,
        name: &str,
        asked: Option<&str>,
        reported: &Provenance,
    ) -> Result<(), String> {
        let (library, known) = (&reported.library.version, by_variable(reported));
        if let Some(family) = other_family(name, reported) {
            return Err(format!("{name} is a setting of {family}, and this is {library}"));
        }
        let Some((_, setting)) = known.iter().find(|known| known.0 == name) else {
            let closest = nearest(name, known.iter().map(|known| known.0.as_str()));
            let is_listed =
                [OPEN_MPI, MPICH].iter().any(|start| name.starts_with(start)) && !known.is_empty();
            let has_wrong_prefix = closest.is_some_and(|known| {
                is_for_mpi(name)
                    && strsim::osa_distance(&known.to_uppercase(), &name.to_uppercase()) <= 2
            });
            if !is_listed && !has_wrong_prefix {
                self.notes.push(unchecked_note(name));
                return Ok(());
            }
            let advice = closest.map_or(
                "`halobench doctor --settings WORD` lists those that it has".into(),
                |known| format!("did you mean {known}?"),
            );
            return Err(format!("{library} has no setting {name}; {advice}"));
        };
        let value = setting.value.as_deref().unwrap_or("unknown");
        if let Some(asked) =
            asked.filter(|asked| !took_effect(asked, setting, is_open_mpi(reported)))
        {
            let choices = Some(setting.choices.join(", ")).filter(|list| !list.is_empty());
            let choices = choices.map(|list| format!("; it knows {list}")).unwrap_or_default();
            return Err(format!(
                "{name}={asked} has no effect: {library} uses `{value}` instead{choices}"
            ));
        }
        let own = name.strip_prefix(MPICH).unwrap_or_default();
        let is_foreign = |device: &&String| {
            DEVICES.iter().any(|(start, part)| own.starts_with(start) && !device.contains(part))
        };
        if let Some(device) =
            reported.library.device.as_ref().filter(is_foreign).filter(|_| asked.is_some())
        {
            return Err(format!(
                "{library} was built with the device {device}, which does not read {name}"
            ));
        }
        self.in_effect.push((format!("setting {name}"), value.to_owned()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_took_effect_however_it_was_spelled() {
        let setting = |value: &str, number: Option<f64>, choices: &[&str]| ControlVariable {
            value: Some(value.into()),
            number,
            choices: choices.iter().map(|&choice| choice.into()).collect(),
            ..ControlVariable::default()
        };
        let cases = [
            (
                setting("32768", Some(32768.0), &[]),
                &["32768", "32k", "32KiB", "0x8000"][..],
                &["32767", "32768x", "abc", ""][..],
            ),
            (
                setting("true", Some(1.0), &["false", "true"]),
                &["1", "2", "yes", "TRUE"],
                &["0", "no", "maybe"],
            ),
            (setting("cma", Some(1.0), &["cma", "none"]), &["cma", "1"], &["none", "nope"]),
            (setting("4294967295", Some(4294967295.0), &[]), &["-1"], &["1"]),
            (setting("self,tcp", None, &[]), &["self,tcp"], &["self"]),
        ];
        for (setting, right, wrong) in cases {
            right.iter().for_each(|asked| assert!(took_effect(asked, &setting, true), "{asked}"));
            wrong.iter().for_each(|asked| assert!(!took_effect(asked, &setting, true), "{asked}"));
        }
    }
}
