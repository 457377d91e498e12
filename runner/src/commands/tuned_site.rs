//! Writes `tuned.yaml`: a site file that extends the race's own, and adds the winning variables.

use std::path::{Path, PathBuf};

use anyhow::Result;
use halobench_analysis::Ranking;
use halobench_dataset::Run;
use halobench_model::{Key, Parameters, UNSET, Value};
use halobench_report::ranking::answer;

use crate::output;
use crate::site::Site;

/// Returns the file's path. There is none unless a variable was raced.
pub fn save(out: &Path, run: &Run, site: &Site, ranking: &Ranking) -> Result<Option<PathBuf>> {
    let is_finished = run.adaptive.as_ref().is_some_and(|race| race.missing_rows == 0);
    if !is_finished || ranking.over.iter().all(|key| key.variable().is_none()) {
        return Ok(None);
    }
    // A race under the last `tuned.yaml` replaces that file, so the new one extends what that did.
    let path = out.join("tuned.yaml");
    let is_replaced =
        site.file.as_ref().is_some_and(|file| file.canonicalize().ok() == path.canonicalize().ok());
    let base = if is_replaced { &site.extends } else { &site.file };
    let base = Site::load(base.as_deref().filter(|file| file.is_file()))?;
    let (mut site, best) = (site.clone(), &ranking.overall.best.subject);
    let fits =
        |keys: &Parameters, name: &str| [&Value::Null, &name.into()].contains(&keys.get(Key::Mpi));
    site.mpi.retain(|name, _| fits(best, name));
    for (name, entry) in &mut site.mpi {
        // An MPI of another family skipped the winner, and keeps its entry as it is.
        let own = ranking.points.iter().filter(|(point, _)| fits(point, name));
        if own.flat_map(|(_, choice)| &choice.ranking).all(|ranked| ranked.subject != *best) {
            continue;
        }
        for (variable, value) in
            best.iter().filter_map(|(key, own)| Some((key.variable()?, own.to_string())))
        {
            entry.env.remove(variable);
            entry.env.extend((value != UNSET).then(|| (variable.to_owned(), value)));
        }
    }
    let heading = format!("From `halobench tune`, run {}. {}", run.id, answer(ranking))
        .replace(char::is_control, " ");
    output::save(&path, format!("# {heading}\n{}", site.to_yaml(&base)), 0o666).map(|()| Some(path))
}
