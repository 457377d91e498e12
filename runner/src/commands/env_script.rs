//! A tuning's variables as an administrator deploys them: a script to source, and Open MPI's parameter file.

use std::path::Path;

use itertools::Itertools;

use crate::algorithms::Changes;
use crate::output::shell_line;

const OPEN_MPI: &str = "OMPI_MCA_";

pub fn commented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("# {}\n", line.replace(char::is_control, " "))).collect()
}

/// The name of the file that `value` stands for, if that lies in `folder`.
pub fn file_in<'a>(folder: &Path, value: &'a str) -> Option<&'a str> {
    Path::new(value).strip_prefix(folder).ok()?.to_str()
}

/// A script for any POSIX shell. Libraries ignore a missing file of rules, or crash on it, so the script
/// looks for each one.
pub fn script(variables: &Changes, folder: &Path) -> String {
    let line = |(name, value): (&String, &Option<String>)| match value
        .as_deref()
        .map(|value| (value, file_in(folder, value)))
    {
        None => format!("unset {name}\n"),
        Some((value, None)) => format!("export {name}={}\n", shell_line([value])),
        Some((_, Some(file))) => format!(
            "if [ -r \"$halobench_tuned/{file}\" ]; then\n    export {name}=\"$halobench_tuned/{file}\"\nelse\n    \
             echo \"env.sh: cannot read $halobench_tuned/{file}\" >&2\nfi\n"
        ),
    };
    let lines = variables.iter().map(line).join("");
    if !lines.contains("\"$halobench_tuned/") {
        return lines;
    }
    format!(
        "# Every node must be able to read this folder. Only bash finds it again once it has been moved.\n\
         halobench_tuned={}\n\
         [ -z \"${{BASH_SOURCE-}}\" ] || halobench_tuned=$(CDPATH= cd -- \"$(dirname -- \"$BASH_SOURCE\")\" && pwd)\n\
         {lines}unset halobench_tuned\n",
        shell_line([folder.to_string_lossy()])
    )
}

/// The text of `mca-params.conf`.
pub fn parameter_file(variables: &Changes) -> String {
    let line = |(name, value): (&String, &Option<String>)| {
        Some(match (name.strip_prefix(OPEN_MPI), value.as_ref()?) {
            (Some(parameter), value) if !value.contains(char::is_control) => {
                format!("{parameter} = {value}\n")
            }
            _ => format!(
                "# This file cannot hold {name}. Source env.sh, and give mpirun `-x {name}`.\n"
            ),
        })
    };
    variables.iter().filter_map(line).collect()
}
