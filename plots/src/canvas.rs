//! What every picture has: a surface, paragraphs, charts and a legend. Lengths are in pixels of a
//! screen, and parts are placed from the top down.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Picture;
use crate::font::{FAMILY, widest, wrapped};
use crate::scale::Scale;
use crate::style::{GREY, GRID, INK, LINE, Pen, SMALL, TEXT, fine, stroke};

/// An x and a y, measured from the top left corner.
pub type Place = (f64, f64);
pub type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Scale, Scale>>;

/// With this, the smallest text on paper has a little over 7 points.
pub const POINTS_PER_PIXEL: f64 = 0.57;
/// `plotters` takes the height of a line as a font's size, which is this many times the usual size.
const LINE_PER_SIZE: f64 = 1.24;
const SWATCH: f64 = 32.0;

pub fn font(size: f64, colour: RGBColor, side: HPos) -> TextStyle<'static> {
    let size = f64::from(fine(size)) * LINE_PER_SIZE;
    (FAMILY, size).into_font().color(&colour).pos(Pos::new(side, VPos::Center))
}

pub struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

/// `draw` returns the size that it has used.
pub fn picture(is_for_paper: bool, draw: impl FnOnce(&Canvas) -> Result<Place>) -> Result<Picture> {
    let mut svg = String::new();
    let size =
        draw(&Canvas(SVGBackend::with_string(&mut svg, (1 << 24, 1 << 24)).into_drawing_area()))?;
    let (scale, unit) = if is_for_paper { (POINTS_PER_PIXEL, "pt") } else { (1.0, "") };
    let [width, height] = [size.0, size.1].map(|length| (length * scale * 100.0).round() / 100.0);
    let (across, down) = (fine(size.0), fine(size.1));
    // The size is known only now, so the first tag is replaced. XML cannot hold the last two characters.
    let shapes =
        svg.split_once('\n').map_or("", |parts| parts.1).replace(['\u{fffe}', '\u{ffff}'], " ");
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}{unit}" height="{height}{unit}" viewBox="0 0 {across} {down}" stroke-linejoin="round">
<rect x="-4" y="-4" width="101%" height="101%" fill="white"/>
{shapes}"#
    );
    Ok(Picture { svg, is_for_paper })
}

impl<'a> Canvas<'a> {
    fn part(&self, corner: Place, size: Place) -> DrawingArea<SVGBackend<'a>, Shift> {
        self.0.clone().shrink((fine(corner.0), fine(corner.1)), (fine(size.0), fine(size.1)))
    }

    /// Writes `lines` from the height `top` down, and returns the height below them.
    pub fn paragraph(&self, lines: &[String], (x, top): Place, style: &TextStyle) -> Result<f64> {
        for (index, line) in (0..).map(f64::from).zip(lines) {
            self.0.draw_text(line, style, (fine(x), fine(top + (index + 0.5) * LINE)))?;
        }
        Ok(top + lines.len() as f64 * LINE)
    }

    /// Writes `lines` from bottom to top, on both sides of `x`.
    pub fn upright(&self, lines: &[String], (x, y): Place, style: &TextStyle) -> Result<()> {
        for (index, line) in (0..).map(f64::from).zip(lines) {
            let x = x + (index + 0.5 - lines.len() as f64 / 2.0) * (SMALL + 2.0);
            self.0.draw_text(
                line,
                &style.transform(FontTransform::Rotate270),
                (fine(x), fine(y)),
            )?;
        }
        Ok(())
    }

    /// A chart with its grid, whose plotting area has `corner` and `size`. `labels` is the room for
    /// the labels of the y axis and of the x axis, which get none without it.
    pub fn chart(
        &self,
        corner: Place,
        size: Place,
        labels: Place,
        [x, y]: [&Scale; 2],
        draw: impl FnOnce(&mut Chart) -> Result<()>,
    ) -> Result<()> {
        // An axis gets its line only if it has some room.
        let room = (labels.0.max(1.0), labels.1.max(1.0));
        let area = self.part((corner.0 - room.0, corner.1), (size.0 + room.0, size.1 + room.1));
        let mut builder = ChartBuilder::on(&area);
        builder.y_label_area_size(fine(room.0)).x_label_area_size(fine(room.1));
        let mut chart = builder.build_cartesian_2d(x.clone(), y.clone())?;
        let style =
            |room: f64| font(SMALL, INK, HPos::Left).font.color(&INK.mix(f64::from(room > 0.0)));
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .bold_line_style(stroke(GRID, 0.75))
            .axis_style(stroke(GREY, 0.75));
        mesh.y_label_style(style(labels.0))
            .x_label_style(style(labels.1))
            .set_all_tick_mark_size(fine(2.5));
        if x.has_categories {
            mesh.disable_x_mesh();
        }
        if y.has_categories {
            mesh.disable_y_mesh();
        }
        mesh.draw()?;
        draw(&mut chart)
    }

    /// Draws a legend in as many columns as fit into `room`, and returns the height below it.
    pub fn legend(&self, entries: &[(String, Pen)], (left, top): Place, room: f64) -> Result<f64> {
        let names = entries.iter().map(|entry| &entry.0);
        let (indent, mut bottom) = (SWATCH + 6.0, top);
        let count = ((room + LINE) / (indent + widest(names, TEXT) + LINE)).max(1.0) as usize;
        let mut x = left;
        for column in entries.chunks(entries.len().div_ceil(count).max(1)) {
            let (area, mut lines) = (self.part((x, top), (room, room)), Vec::new());
            let mut chart = ChartBuilder::on(&area).build_cartesian_2d(0..1, 0..1)?;
            for (name, pen) in column {
                for (index, line) in wrapped(name, TEXT, room - indent).into_iter().enumerate() {
                    let series = chart.draw_series([EmptyElement::at((0, 0))])?.label(&line);
                    if index == 0 {
                        series.legend(|at| pen.swatch(at, SWATCH));
                    }
                    lines.push(line);
                }
            }
            let text = font(TEXT, INK, HPos::Left).pos(Pos::default());
            let mut labels = chart.configure_series_labels();
            labels.position(SeriesLabelPosition::Coordinate(0, 0)).margin(0).label_font(text);
            labels.legend_area_size(fine(indent)).draw()?;
            bottom = bottom.max(top + lines.len() as f64 * TEXT * LINE_PER_SIZE * 1.25);
            x += indent + widest(&lines, TEXT) + LINE;
        }
        Ok(bottom)
    }
}
