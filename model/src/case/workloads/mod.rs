//! The rules of each workload: its defaults, limits, placement, traffic, memory and usual figures.

mod halo;
mod jacobi;
pub mod jacobi_checks;
mod links;
mod messages;
mod pattern;
mod program;
mod rules;
mod spawn;
mod startup;

pub use messages::VERIFIED_CHUNK_BYTES;
pub(crate) use rules::require;
pub use rules::{Checked, Footprint, MemoryUse, Rules, Traffic};

impl crate::Workload {
    pub fn rules(self) -> &'static Rules {
        match self {
            Self::Halo => &halo::HALO,
            Self::Jacobi => &jacobi::JACOBI,
            Self::Collective => &messages::COLLECTIVE,
            Self::P2p => &messages::P2P,
            Self::Links => &links::LINKS,
            Self::Pattern => &pattern::PATTERN,
            Self::Spawn => &spawn::SPAWN,
            Self::Startup => &startup::STARTUP,
            Self::Program => &program::PROGRAM,
        }
    }
}
