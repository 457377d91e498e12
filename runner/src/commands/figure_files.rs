//! Saves figures as SVG, PNG and PDF, each with its data beside it as CSV.

use std::path::{Path, PathBuf};

use anyhow::Result;
use halobench_plots::{DataPoint, Figure, Picture};
use halobench_report::figures::{FileFormat, NamedFigure};

use crate::output::{csv_line, file_name, note, save};

const MAX_FIGURES: usize = 60;

/// A line for each point. `low` and `high` are the ends of its band.
fn data(figure: &Figure) -> Result<Vec<u8>> {
    let has_fit =
        figure.curves().flat_map(|curve| &curve.points).any(|point| point.fitted.is_some());
    let headings =
        ["panel", "curve", "x", "y", "low", "high"].into_iter().chain(has_fit.then_some("fit"));
    let mut lines = csv_line(headings.map(Into::into))?;
    for panel in &figure.panels {
        for curve in &panel.curves {
            for &DataPoint { x, y, low, high, fitted, .. } in &curve.points {
                let number = if x.fract() == 0.0 { (x as i64).into() } else { x.into() };
                let x = figure.x.name_of(x).map_or(number, Into::into);
                let (panel, curve) = (panel.title.as_str().into(), curve.name.as_str().into());
                lines.extend(csv_line(
                    [panel, curve, x, y.into(), low.into(), high.into()]
                        .into_iter()
                        .chain(has_fit.then(|| fitted.map(|own| own.1).into())),
                )?);
            }
        }
    }
    Ok(lines)
}

pub fn save_picture(
    out: &Path,
    name: &str,
    picture: &Picture,
    formats: &[FileFormat],
) -> Result<Vec<PathBuf>> {
    let missing = picture.missing_characters();
    if !missing.is_empty() {
        note(format!(
            "warning: the font lacks `{missing}`, which the figure {name} shows as boxes; --rename and --title give other text"
        ));
    }
    let write = |format: &FileFormat| {
        let bytes = match format {
            FileFormat::Svg => picture.svg.clone().into_bytes(),
            FileFormat::Png => picture.png()?,
            FileFormat::Pdf => picture.pdf()?,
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
    for NamedFigure { name: (name, number), figure, formats, .. } in
        figures.iter().take(MAX_FIGURES)
    {
        let name =
            &if *number == 1 { file_name(name) } else { format!("{}-{number}", file_name(name)) };
        paths.extend(save_picture(out, name, &figure.draw()?, formats)?);
        save(&out.join("plots").join(format!("{name}.csv")), data(figure)?, 0o666)?;
    }
    Ok(paths)
}
