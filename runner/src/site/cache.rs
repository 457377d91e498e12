//! The cache folder that workers are built into.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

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
