//! Gives a stored run's settings their secrets back, from the files that they came from.

use anyhow::{Context, Result, ensure};
use halobench_model::MASK;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::Settings;
use crate::site::Site;
use crate::suite::{SiteDefaults, Suite};

/// The JSON pointers to the texts and lists below `json` that have a mask in them.
fn masked_places(json: &Json, pointer: &str) -> Vec<String> {
    let Json::Object(fields) = json else {
        return Vec::from_iter(json.to_string().contains(MASK).then(|| pointer.to_owned()));
    };
    let below = |name: &str| format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
    fields.iter().flat_map(|(name, value)| masked_places(value, &below(name))).collect()
}

/// Only what was masked is taken from the file, so its other changes since do not enter the run.
fn unmask<T: Serialize + DeserializeOwned>(
    stored: &mut T,
    from_file: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let mut json = json!(stored);
    let places = masked_places(&json, "");
    if places.is_empty() {
        return Ok(());
    }
    let attempt = || {
        let current = json!(from_file()?);
        for place in &places {
            let value = current.pointer(place).filter(|value| !value.is_null());
            ensure!(value.is_some(), "its file no longer has that");
            json.pointer_mut(place)
                .into_iter()
                .zip(value)
                .for_each(|(masked, value)| *masked = value.clone());
        }
        anyhow::Ok(serde_json::from_value(json)?)
    };
    let names = Vec::from_iter(places.iter().map(|place| place[1..].replace('/', ".")));
    *stored = attempt().with_context(|| {
        format!("the secret in {} was not stored, and cannot be read again", names.join(" and "))
    })?;
    Ok(())
}

impl Settings {
    pub fn unmask(&mut self) -> Result<()> {
        let site = || {
            Ok(Site::load(Some(self.site.file.as_deref().context("the site file is not known")?))?
                .mpi)
        };
        unmask(&mut self.site.mpi, site)
            .map_err(|error| anyhow::anyhow!("{error:#}; name the site file with --site"))?;
        unmask(&mut self.programs, || {
            Ok(Suite::load(
                self.suite_file.as_deref().context("the suite's file is not known")?,
                &[],
                SiteDefaults::default(),
            )?
            .programs)
        })
    }
}
