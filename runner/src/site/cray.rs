//! Cray MPICH, whose wrapper `cc` takes the MPI and its GPU support from the loaded modules.

use std::path::PathBuf;

use super::environment::Environment;

pub struct CrayMpich {
    root: PathBuf,
    /// The GPU transport library of the loaded `craype-accel` module. Cray MPICH takes device
    /// pointers only if the program itself has loaded it.
    pub gtl: Option<PathBuf>,
}

impl CrayMpich {
    /// None unless the wrapper with these `flags` belongs to Cray MPICH. `cc` reports none, and
    /// Cray's `mpicc` names folders of the installation.
    pub fn of(environment: &Environment, flags: &[String]) -> Option<Self> {
        let root = environment.get("CRAY_MPICH_DIR")?;
        let gtl = || {
            let target = environment.get("CRAY_ACCEL_TARGET")?;
            let flag = |part: &str, option: &str| {
                let flags = environment.get(&format!("PE_MPICH_GTL_{part}_{target}"))?;
                flags
                    .split_whitespace()
                    .find_map(|flag| flag.strip_prefix(option))
                    .map(String::from)
            };
            Some(PathBuf::from(flag("DIR", "-L")?).join(format!("lib{}.so", flag("LIBS", "-l")?)))
        };
        (flags.is_empty() || flags.iter().any(|flag| flag.contains(&root)))
            .then(|| Self { root: root.into(), gtl: gtl() })
    }

    /// The folder that has the library under the name that MPICH's ABI gives it.
    pub fn abi_folder(&self) -> PathBuf {
        self.root.join("lib-abi-mpich")
    }
}
