//! The cache folder that workers are built into, and the hashes that name its entries.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub const FILE_NAME: &str = "halobench-worker";

pub fn cache() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        let caches = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        caches.map(|caches| caches.join("halobench"))
    };
    let folder = variable("HALOBENCH_CACHE")
        .or_else(usual)
        .context("there is no home folder for workers; set HALOBENCH_CACHE")?;
    Ok(std::path::absolute(folder)?)
}

pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let hash = parts
        .into_iter()
        .fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]))
        .finalize();
    hash[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}
