//! The variables and files that put a tuning in force under one MPI library.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::catalog::Changes;
use crate::output;

pub const OPEN_MPI_RULES: &str = "coll-tuned.rules";
pub const HAN_RULES: &str = "coll-han.rules";
pub const MPICH_SELECTION: &str = "coll-selection.json";
pub const CH4_SELECTION: &str = "ch4-selection.json";
/// Every file that a deployment may have.
pub const RULE_FILES: [&str; 4] = [OPEN_MPI_RULES, HAN_RULES, MPICH_SELECTION, CH4_SELECTION];

#[derive(Default)]
pub struct Deployment {
    pub variables: Changes,
    /// Each file's name, and its text without the opening comment.
    pub files: Vec<(&'static str, String)>,
    /// What an administrator must know before deploying it.
    pub notes: Vec<String>,
}

impl Deployment {
    pub fn set(&mut self, variable: impl Into<String>, value: impl ToString) {
        self.variables.insert(variable.into(), Some(value.to_string()));
    }

    /// Adds a file in `folder`, and the variable through which the library finds it.
    pub fn add_file(&mut self, variable: &str, folder: &Path, name: &'static str, text: String) {
        self.set(variable, folder.join(name).display());
        self.files.push((name, text));
    }

    /// Writes the files, each with `comment` at its top.
    pub fn save_files(&self, folder: &Path, comment: &[String]) -> Result<()> {
        for (name, text) in &self.files {
            let lines = comment.iter().map(|line| line.replace(char::is_control, " "));
            let mut text = match name.ends_with(".json") {
                true => format!(
                    "/* {} */\n{text}",
                    lines.map(|line| line.replace("*/", "* /")).join("\n   ")
                ),
                false => format!("{}{text}", lines.map(|line| format!("# {line}\n")).join("")),
            };
            // MPICH maps its file, and reads on past the end of one that fills its last page.
            if text.len().is_multiple_of(4096) {
                text.push('\n');
            }
            output::save(&folder.join(name), text, 0o666)?;
        }
        Ok(())
    }
}
