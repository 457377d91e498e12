//! How a figure should look, and the files that it is saved as.

use clap::{Args, ValueEnum};
use halobench_model::{InvalidInput, Key, invalid};
use halobench_plots::Figure;

const POINTS_IN: [(&str, f64); 4] =
    [("cm", 72.0 / 2.54), ("mm", 72.0 / 25.4), ("in", 72.0), ("pt", 1.0)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FileFormat {
    Svg,
    Png,
    Pdf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Medium {
    /// In colour
    Screen,
    /// In black and grey, with dashes and markers
    Print,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum AxisScale {
    Linear,
    Log,
}

/// Another name for a value, for a key, or for one `key=value`.
#[derive(Clone, Debug)]
pub struct Rename {
    pub old: String,
    pub new: String,
}

/// The lowest and the highest value of an axis. An end that is `None` is fitted to the data.
type Range = [Option<f64>; 2];

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Appearance")]
pub struct FigureStyle {
    /// The kinds of file to write [default: svg,png]
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',', ignore_case = true)]
    pub format: Vec<FileFormat>,
    /// The width on paper, such as 8.5cm, 85mm or 3.3in. No text is then smaller than 7 points
    #[arg(long, value_parser = width)]
    pub width: Option<f64>,
    /// What the figure is for [default: screen]
    #[arg(long = "style", value_name = "STYLE", value_enum, ignore_case = true)]
    pub medium: Option<Medium>,
    /// Another name for a value or a key, such as 'openmpi=Open MPI 4.1' or 'axis=z=z faces'
    #[arg(long = "rename", value_name = "OLD=NEW", value_parser = rename)]
    pub renames: Vec<Rename>,
    /// The text below the x axis
    #[arg(long, value_name = "TEXT")]
    pub x_label: Option<String>,
    /// The text beside the y axis
    #[arg(long, value_name = "TEXT")]
    pub y_label: Option<String>,
    /// The ends of the x axis, such as 64:512 or 1KiB:. A missing end is fitted to the data
    #[arg(long, value_name = "LOW:HIGH", value_parser = range, allow_hyphen_values = true)]
    pub x_range: Option<Range>,
    /// The ends of the y axis. One that reaches 0 is linear
    #[arg(long, value_name = "LOW:HIGH", value_parser = range, allow_hyphen_values = true)]
    pub y_range: Option<Range>,
    /// The scale of the x axis
    #[arg(long, value_name = "SCALE", value_enum, ignore_case = true)]
    pub x_scale: Option<AxisScale>,
    /// The scale of the y axis
    #[arg(long, value_name = "SCALE", value_enum, ignore_case = true)]
    pub y_scale: Option<AxisScale>,
}

/// Reads a width as points.
pub fn width(text: &str) -> Result<f64, InvalidInput> {
    let lower = text.trim().to_lowercase();
    let in_unit = |(unit, points): (&str, f64)| {
        Some(points * lower.strip_suffix(unit)?.trim().parse::<f64>().ok()?)
    };
    let points = POINTS_IN.into_iter().find_map(in_unit);
    let points =
        points.ok_or_else(|| invalid!("`{text}` is not a width such as 8.5cm, 85mm or 3.3in"))?;
    match (113.0..=1420.0).contains(&points) {
        true => Ok(points),
        false => Err(invalid!("a width is from 4 cm, which text of 7 points needs, to 50 cm")),
    }
}

pub fn rename(text: &str) -> Result<Rename, InvalidInput> {
    let (first, rest) = text.split_once('=').ok_or("expected OLD=NEW")?;
    // In `axis=z=z faces` the old name has an `=`, and in `128=n = 128` the new one has.
    let is_key = !matches!(Key::any(first), Key::Open(_)) || first.starts_with("env.");
    let (old, new) = match rest.split_once('=').filter(|_| is_key) {
        Some((value, new)) => (format!("{first}={value}"), new),
        None => (first.into(), rest),
    };
    Ok(Rename { old: old.trim().into(), new: new.trim().into() })
}

pub fn range(text: &str) -> Result<Range, InvalidInput> {
    let malformed = || invalid!("`{text}` is not a range such as 1:100, 0: or 1KiB:4MiB");
    let (low, high) = text
        .split_once(':')
        .or(text.split_once(".."))
        .or(text.split_once(','))
        .ok_or_else(malformed)?;
    let end = |text: &str| {
        let bytes = || Key::Size.parse(text).ok()?.value().number();
        let number =
            text.trim().parse().ok().or_else(bytes).filter(|number: &f64| number.abs() < 1e18);
        if text.trim().is_empty() { Ok(None) } else { number.map(Some).ok_or_else(malformed) }
    };
    match [end(low)?, end(high)?] {
        [Some(low), Some(high)] if low >= high => Err(invalid!("the range `{text}` does not rise")),
        ends => Ok(ends),
    }
}

impl FigureStyle {
    /// This style, with what it leaves open taken from `other`.
    pub fn or(&self, other: Self) -> Self {
        let own = self.clone();
        Self {
            format: if own.format.is_empty() { other.format } else { own.format },
            width: own.width.or(other.width),
            medium: own.medium.or(other.medium),
            renames: [other.renames, own.renames].concat(),
            x_label: own.x_label.or(other.x_label),
            y_label: own.y_label.or(other.y_label),
            x_range: own.x_range.or(other.x_range),
            y_range: own.y_range.or(other.y_range),
            x_scale: own.x_scale.or(other.x_scale),
            y_scale: own.y_scale.or(other.y_scale),
        }
    }

    pub fn formats(&self) -> Vec<FileFormat> {
        if self.format.is_empty() {
            vec![FileFormat::Svg, FileFormat::Png]
        } else {
            self.format.clone()
        }
    }

    /// The new name of `old`, if it has one.
    pub fn renamed(&self, old: &str) -> Option<&str> {
        self.renames.iter().rfind(|rename| rename.old == old).map(|rename| &*rename.new)
    }

    pub fn apply_to(&self, figure: &mut Figure) {
        figure.appearance.width = self.width;
        figure.appearance.is_greyscale = self.medium == Some(Medium::Print);
        for (axis, label, range, scale) in [
            (&mut figure.x, &self.x_label, self.x_range, self.x_scale),
            (&mut figure.y, &self.y_label, self.y_range, self.y_scale),
        ] {
            label
                .as_deref()
                .or(self.renamed(&axis.label))
                .inspect(|&label| axis.label = label.into());
            axis.range =
                range.unwrap_or(if scale == Some(AxisScale::Log) { [None; 2] } else { axis.range });
            axis.is_linear = scale.map(|scale| scale == AxisScale::Linear);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_ranges_and_names_are_read_as_people_type_them() {
        assert_eq!(
            ["5.08cm", "50.8 MM", "2in"].map(|text| width(text).unwrap().round()),
            [144.0; 3]
        );
        assert!(
            width("8.5").is_err()
                && width("1in").is_err()
                && range("5:1").is_err()
                && range("5").is_err()
        );
        assert_eq!(
            ["0:", "1KiB:2e3"].map(|text| range(text).unwrap()),
            [[Some(0.0), None], [Some(1024.0), Some(2e3)]]
        );
        let parts = |text| rename(text).map(|Rename { old, new }| format!("{old}|{new}")).unwrap();
        assert_eq!(
            ["axis=z=Z", "128=n = 128", "ranks=processes"].map(parts),
            ["axis=z|Z", "128|n = 128", "ranks|processes"]
        );
    }
}
