//! One picture of many points' ratios with their intervals: a row for each, the worst at the top.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::canvas::{Canvas, Chart, Place, font, picture};
use crate::font::{widest, wrapped};
use crate::scale::Scale;
use crate::style::{GREY, INK, LINE, Pen, SMALL, TEXT, stroke};
use crate::{Axis, Picture, Ticks, Tone};

/// It is narrow, so that its text can still be read on a phone.
const WIDTH: f64 = 500.0;
const ROW: f64 = 14.5;
/// More rows than this share the same height, and have no labels.
const MAX_LABELLED: usize = 32;
const MAX_LABEL_WIDTH: f64 = 260.0;
/// An interval is drawn out to this factor beyond all ratios, so that a wide one does not squeeze them.
const REACH: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Ratio {
    pub label: String,
    /// The ratio between the ends of its interval, or the word for why there is none.
    pub value: Result<[f64; 3], String>,
    pub tone: Tone,
}

#[derive(Clone, Debug)]
pub struct RatioPlot {
    pub title: String,
    /// The keys whose values make up the labels.
    pub label_heading: String,
    /// Whether the rows keep their labels however many and however long those are.
    pub needs_labels: bool,
    pub margin: f64,
    pub ratios: Vec<Ratio>,
}

impl Ratio {
    /// `edges` are the ends of the x axis.
    fn draw(&self, chart: &mut Chart, edges: [f64; 2], y: f64, height: f64) -> Result<()> {
        let (pen, area) = (self.tone.pen(), chart.plotting_area());
        let line = |ends: [f64; 2], width| {
            PathElement::new(ends.map(|x| (x, y)), stroke(pen.colour, width))
        };
        Ok(match self.value {
            Ok([low, ratio, high]) => area
                .draw(&line([low, high], height.clamp(0.5, 1.5)))
                .and(area.draw(&pen.marker((ratio, y), (height / 3.0).clamp(1.3, 3.4)))),
            Err(ref word) if height >= SMALL => area.draw(&Text::new(
                word.clone(),
                (edges[1], y),
                font(SMALL, pen.colour, HPos::Right),
            )),
            Err(_) => area.draw(&line(edges, height.max(1.0))),
        }?)
    }
}

impl RatioPlot {
    pub fn draw(&self) -> Result<Picture> {
        picture(false, |canvas| self.lay_out(canvas))
    }

    fn lay_out(&self, canvas: &Canvas) -> Result<Place> {
        let badness = |row: &Ratio| row.value.as_ref().map_or(f64::MAX, |value| value[1]);
        let rows = Vec::from_iter(
            self.ratios.iter().rev().sorted_by(|a, b| badness(a).total_cmp(&badness(b))),
        );
        let values = || rows.iter().filter_map(|row| row.value.clone().ok());
        let band = [1.0 / (1.0 + self.margin), 1.0 + self.margin];
        let least = values().map(|value| value[1]).fold(band[0], f64::min) / REACH;
        let most = values().map(|value| value[1]).fold(band[1], f64::max) * REACH;
        let shown = values().flatten().map(|value| value.clamp(least, most)).chain(band);
        let mut x = Scale::new(&Axis::new("", Ticks::Decades), shown);
        let labels = rows.iter().map(|row| row.label.clone()).collect_vec();
        let label_width =
            widest(labels.iter().chain((!self.needs_labels).then_some(&self.label_heading)), SMALL);
        let mut y = Scale::new(
            &Axis::new("", Ticks::Categories(labels)),
            (0..rows.len()).map(|index| index as f64),
        );

        let has_labels =
            self.needs_labels || (rows.len() <= MAX_LABELLED && label_width <= MAX_LABEL_WIDTH);
        let (left, right) = (if has_labels { label_width + 14.0 } else { 14.0 }, WIDTH - 14.0);
        let height = (ROW * MAX_LABELLED as f64 * 0.8 / rows.len() as f64)
            .clamp(if has_labels { ROW } else { 0.0 }, 24.0);
        let title = wrapped(&self.title, TEXT, WIDTH - 8.0);
        let mut top = canvas.paragraph(&title, (4.0, 2.0), &font(TEXT, INK, HPos::Left))?;
        let heading = if has_labels {
            self.label_heading.clone()
        } else {
            format!("{} points, the worst first", rows.len())
        };
        top = canvas.paragraph(
            &wrapped(&heading, SMALL, WIDTH),
            (4.0, top),
            &font(SMALL, GREY, HPos::Left),
        )?;
        x.thin_out(right - left);
        y.ticks.retain(|_| has_labels);
        let (size, edges) =
            ((right - left, height * rows.len() as f64), [0.0, 1.0].map(|end| x.value_at(end)));
        canvas.chart((left, top), size, (left, LINE), [&x, &y], |chart| {
            let [bottom, top] = [0.0, 1.0].map(|end| y.value_at(end));
            chart.draw_series(Pen::of_band().bar([(band[0], top), (band[1], bottom)]))?;
            chart.draw_series(LineSeries::new([(1.0, bottom), (1.0, top)], stroke(INK, 1.0)))?;
            (0..)
                .zip(&rows)
                .try_for_each(|(index, row)| row.draw(chart, edges, index.into(), height))
        })?;
        top += size.1 + LINE;
        canvas.paragraph(&["← faster".into()], (left, top), &font(SMALL, INK, HPos::Left))?;
        top =
            canvas.paragraph(&["slower →".into()], (right, top), &font(SMALL, INK, HPos::Right))?;
        let tones = [
            ("slower", Tone::Bad),
            ("faster", Tone::Good),
            ("same", Tone::Plain),
            ("inconclusive", Tone::Faint),
        ];
        let used = tones.into_iter().filter(|own| rows.iter().any(|row| row.tone == own.1));
        let margin = (format!("{}% margin", (self.margin * 1e3).round() / 10.0), Pen::of_band());
        let legend =
            used.map(|(name, tone)| (name.into(), tone.pen())).chain([margin]).collect_vec();
        Ok((WIDTH, canvas.legend(&legend, (4.0, top + 4.0), WIDTH - 8.0)?))
    }
}
