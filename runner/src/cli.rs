//! The command line, and the dispatch to each command. Users' scripts depend on the names of
//! commands and options, so those must not change.

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    Printing, Shared, accept, best, bisect, build, capture, check, compare, delete, diagnose,
    doctor, export, fit, import, init, manual, merge, plan, plot, prune, report, resume, run, runs,
    schema, show, submit, suites, tune,
};
use crate::exit::Exit;
use crate::guard;

#[derive(Parser)]
#[command(name = "halobench", version, max_term_width = 100)]
#[command(about = "Measures halo exchanges on MPI clusters, and tells whether they changed")]
#[command(
    after_help = "Example:\n  halobench run quick\n\nExit status: 0 fine, 1 something failed, 2 bad input, 3 something is slower"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum Command {
    /// Measure a suite, store its rows, say what they show, and write plots and the report
    #[command(
        after_help = "Example:\n  halobench run quick --mpi openmpi --set size=64,128 --label before-upgrade"
    )]
    Run(run::RunArgs),
    /// Show a suite's cases, command lines, memory and time bound; launch and write nothing
    #[command(after_help = "Example:\n  halobench plan nightly --site site.yaml")]
    Plan(plan::PlanArgs),
    /// Measure exactly what an unfinished run lacks
    #[command(after_help = "Example:\n  halobench resume 12 --retry-failed")]
    Resume(resume::ResumeArgs),
    /// Run a whole suite as one Slurm or PBS job
    #[command(after_help = "Example:\n  halobench submit nightly --site site.yaml --wait")]
    Submit(submit::SubmitArgs),
    /// Build the worker of each MPI and print its path
    #[command(after_help = "Example:\n  mpirun -n 2 \"$(halobench build --mpi openmpi)\" --axis z")]
    Build(build::BuildArgs),
    /// Try each MPI and GPU, and say how to mend what does not work
    #[command(
        after_help = "Examples:\n  halobench doctor --site site.yaml\n  halobench doctor --settings eager"
    )]
    Doctor(doctor::DoctorArgs),
    /// List the runs in the database
    #[command(after_help = "Example:\n  halobench runs --format json")]
    Runs(Printing),
    /// Show one run's table and provenance
    #[command(after_help = "Example:\n  halobench show 12 --where axis=x --metric p99_us,first_us")]
    Show(show::ShowArgs),
    /// Write rows of `results`, or the latest run for Prometheus, to standard output
    #[command(
        after_help = "Example:\n  halobench export --format csv --run latest --where status=ok > rows.csv"
    )]
    Export(export::ExportArgs),
    /// Read JSON Lines, CSV, and the logs of OSU, IMB, nccl-tests and OpenPFC
    #[command(
        after_help = "Example:\n  halobench import osu_bw.out --mpi cray --machine lumi --date 2024-03-31"
    )]
    Import(import::ImportArgs),
    /// Copy the runs of other databases into this one
    #[command(
        after_help = "Examples:\n  halobench merge job-*.db --db all.db\n  halobench merge results.db --run 12 --db for-the-vendor.db"
    )]
    Merge(merge::MergeArgs),
    /// Say where the values of a key are slower or faster than a baseline
    #[command(
        after_help = "Examples:\n  halobench compare --by mpi --baseline openmpi\n  halobench compare --by run --baseline 11"
    )]
    Compare(compare::CompareArgs),
    /// Rank the values of some keys in a stored run
    #[command(after_help = "Example:\n  halobench best --over method --where axis=z")]
    Best(best::BestArgs),
    /// Race the values of some keys, and confirm the winner against the default
    #[command(
        after_help = "Example:\n  halobench tune tune-eager --mpi openmpi --over env.OMPI_MCA_btl_vader_eager_limit --set budget=2m"
    )]
    Tune(tune::TuneArgs),
    /// Profile a suite's programs, and write a suite with weights that stands for their communication
    #[command(
        after_help = "Example:\n  halobench capture lammps.yaml && halobench run halobench-out/captured.yaml"
    )]
    Capture(capture::CaptureArgs),
    /// Find the first of a key's values that is slower than the first: a commit, an MPI build or a setting
    #[command(
        after_help = "Example:\n  halobench bisect solver.yaml --over commit --set commit=$(git rev-list --reverse v1^..v2 | paste -sd,)"
    )]
    Bisect(bisect::BisectArgs),
    /// Hold the latest results against the earlier runs of their machine
    #[command(after_help = "Example:\n  halobench check --format junit > check.xml")]
    Check(check::CheckArgs),
    /// Make a run's level the reference for `check`, and acknowledge what is missing or failing
    #[command(
        after_help = "Example:\n  halobench accept --where mpi=openmpi --note \"slower since the security patch\""
    )]
    Accept(accept::AcceptArgs),
    /// Name slow nodes, links and ranks, and operations that are slower than they need be
    #[command(
        after_help = "Example:\n  halobench submit health --set nodes=64 --wait && halobench diagnose"
    )]
    Diagnose(diagnose::DiagnoseArgs),
    /// Remove runs, with their rows and logs
    #[command(after_help = "Example:\n  halobench delete 12 13")]
    Delete(delete::DeleteArgs),
    /// Remove the samples and logs of old runs, and keep their rows
    #[command(after_help = "Example:\n  halobench prune --older-than 90d")]
    Prune(prune::PruneArgs),
    /// Give the latency and bandwidth of each curve, by protocol range, and predict other sizes
    #[command(after_help = "Example:\n  halobench fit --where op=latency --at size=8MiB")]
    Fit(fit::FitArgs),
    /// Draw figures as SVG, PNG or PDF
    #[command(
        after_help = "Examples:\n  halobench plot --x ranks --y time_us --by mpi --facet axis --where size=256\n  halobench plot --y uni_gbps --where axis=z --format pdf --width 8.5cm --style print"
    )]
    Plot(plot::PlotArgs),
    /// Write one self-contained report.html
    #[command(after_help = "Example:\n  halobench report --by method --baseline datatype")]
    Report(report::ReportArgs),
    /// Write a commented suite, and a site file for the MPIs on PATH
    #[command(
        after_help = "Example:\n  halobench init && halobench run suite.yaml --site site.yaml"
    )]
    Init(init::InitArgs),
    /// Print the JSON Schema of suites or of site files, for editors
    #[command(after_help = "Example:\n  halobench schema > suite.schema.json")]
    Schema(schema::SchemaArgs),
    /// List the bundled suites, or print one
    #[command(after_help = "Example:\n  halobench suites nightly > my-nightly.yaml")]
    Suites(suites::SuitesArgs),
    /// Write man pages and shell completions
    #[command(after_help = "Example:\n  halobench manual ~/.local/share")]
    Manual(manual::ManualArgs),
    #[command(hide = true)]
    Guard { log: PathBuf },
}

impl Cli {
    pub fn dispatch(self) -> Result<Exit> {
        let shared = &self.shared;
        match self.command {
            Command::Run(args) => run::run(shared, &args),
            Command::Plan(args) => plan::plan(shared, &args),
            Command::Resume(args) => resume::resume(shared, &args),
            Command::Submit(args) => submit::submit(shared, &args),
            Command::Build(args) => build::build(shared, &args),
            Command::Doctor(args) => doctor::doctor(shared, &args),
            Command::Runs(args) => runs::runs(shared, args),
            Command::Show(args) => show::show(shared, &args),
            Command::Export(args) => export::export(shared, &args),
            Command::Import(args) => import::import(shared, &args),
            Command::Merge(args) => merge::merge(shared, &args),
            Command::Compare(args) => compare::compare(shared, &args),
            Command::Check(args) => check::check(shared, &args),
            Command::Best(args) => best::best(shared, &args),
            Command::Tune(args) => tune::tune(shared, &args),
            Command::Capture(args) => capture::capture(shared, &args),
            Command::Bisect(args) => bisect::bisect(shared, &args),
            Command::Accept(args) => accept::accept(shared, &args),
            Command::Diagnose(args) => diagnose::diagnose(shared, &args),
            Command::Delete(args) => delete::delete(shared, &args),
            Command::Prune(args) => prune::prune(shared, &args),
            Command::Fit(args) => fit::fit(shared, &args),
            Command::Plot(args) => plot::plot(shared, args),
            Command::Report(args) => report::report(shared, &args),
            Command::Init(args) => init::init(&args),
            Command::Schema(args) => schema::schema(&args),
            Command::Suites(args) => suites::suites(&args),
            Command::Manual(args) => manual::manual(Self::command(), &args),
            Command::Guard { log } => guard::run(&log),
        }
    }
}
