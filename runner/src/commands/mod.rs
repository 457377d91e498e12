//! One function for each command: it reads its arguments, calls the parts, and prints.

pub mod compare;
pub mod doctor;
pub mod export;
pub mod import;
pub mod init;
pub mod plan;
pub mod plot;
pub mod run;
mod selection;
pub mod show;
pub mod submit;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use halobench_plots::Section;
use halobench_results::{Database, Locking};

use crate::cli::{Format, Printing, Shared};
use crate::input::{Override, Site, Suite};
use crate::output::{make_folder, print, print_json};
use crate::present::text;

impl Shared {
    fn database_path(&self) -> PathBuf {
        self.db.clone().unwrap_or_else(|| self.out.join("results.db"))
    }

    fn locking(&self) -> Locking {
        if self.no_locking { Locking::Off } else { Locking::Required }
    }

    fn open(&self) -> Result<Database> {
        Database::open(&self.database_path(), self.locking())
    }

    fn create(&self) -> Result<Database> {
        let path = self.database_path();
        path.parent().map(make_folder).transpose()?;
        Database::create(&path, self.locking())
    }

    fn site(&self) -> Result<Site> {
        Site::load(self.site.as_deref())
    }
}

impl Printing {
    /// Makes and prints only the form that was asked for.
    fn print<J: serde::Serialize>(
        self,
        sections: impl FnOnce() -> Result<Vec<Section>>,
        json: impl FnOnce() -> Result<J>,
    ) -> Result<()> {
        match self.format {
            Format::Table => print(text::terminal(&sections()?)),
            Format::Markdown => print(text::markdown(&sections()?)),
            Format::Json => print_json(&json()?),
        }
    }
}

#[derive(Args)]
pub struct MpiChoice {
    /// Only these MPI builds
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    mpi: Vec<String>,
}

#[derive(Args)]
pub struct SuiteChoice {
    /// A suite file, or the name of a bundled suite
    suite: PathBuf,
    #[command(flatten)]
    mpis: MpiChoice,
    /// Replace a key's values in every block; also `repeats`, `timeout` and `seed`
    #[arg(long, value_name = "KEY=V1,V2")]
    set: Vec<Override>,
}

impl SuiteChoice {
    fn load(&self) -> Result<Suite> {
        Suite::load(&self.suite, &self.set)
    }
}
