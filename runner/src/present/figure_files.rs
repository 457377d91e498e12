//! Saves figures as SVG, PNG and PDF, each with its data beside it as CSV.

use std::path::{Path, PathBuf};

use anyhow::Result;
use halobench_plots::{Drawing, Figure};

use crate::output::{csv_line, note, save};
use crate::suite::FileFormat;

const MAX_FIGURES: usize = 60;

pub struct NamedFigure {
    /// The name of its files.
    pub name: String,
    pub figure: Figure,
    pub formats: Vec<FileFormat>,
}

/// A line for each point. `low` and `high` are the ends of its band.
fn data(figure: &Figure) -> Result<Vec<u8>> {
    let mut lines = csv_line(["panel", "curve", "x", "y", "low", "high"].map(Into::into))?;
    for panel in &figure.panels {
        for (curve, point) in panel
            .curves
            .iter()
            .flat_map(|curve| curve.points.iter().map(move |point| (curve, point)))
        {
            let number =
                if point.x.fract() == 0.0 { (point.x as i64).into() } else { point.x.into() };
            let x = figure.x.name_of(point.x).map_or(number, Into::into);
            let names = [&*panel.title, &*curve.name].map(Into::into);
            lines.extend(csv_line(
                names
                    .into_iter()
                    .chain([x])
                    .chain([point.y, point.low, point.high].map(Into::into)),
            )?);
        }
    }
    Ok(lines)
}

pub fn save_drawing(
    out: &Path,
    name: &str,
    drawing: &Drawing,
    formats: &[FileFormat],
) -> Result<Vec<PathBuf>> {
    let missing = drawing.missing_characters();
    if !missing.is_empty() {
        note(format!(
            "warning: the font lacks `{missing}`, which the figure {name} shows as boxes; --rename and --title give other text"
        ));
    }
    let write = |format: &FileFormat| {
        let bytes = match format {
            FileFormat::Svg => drawing.svg().into_bytes(),
            FileFormat::Png => drawing.png()?,
            FileFormat::Pdf => drawing.pdf()?,
        };
        let path = out.join("plots").join(format!("{name}.{format}"));
        save(&path, bytes, 0o666).map(|()| path)
    };
    formats.iter().map(write).collect()
}

/// Returns the paths of the pictures.
pub fn save_figures(out: &Path, figures: &[NamedFigure]) -> Result<Vec<PathBuf>> {
    if figures.len() > MAX_FIGURES {
        note(format!(
            "drawing the first {MAX_FIGURES} of {} figures; `halobench plot --where` draws any part",
            figures.len()
        ));
    }
    let mut paths = Vec::new();
    for NamedFigure { name, figure, formats } in figures.iter().take(MAX_FIGURES) {
        paths.extend(save_drawing(out, name, &figure.draw(), formats)?);
        save(&out.join("plots").join(format!("{name}.csv")), data(figure)?, 0o666)?;
    }
    Ok(paths)
}
