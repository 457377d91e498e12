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

/// Unless its labels are long it is this narrow, so that its text can still be read on a phone.
const WIDTH: f64 = 500.0;
const LEAST_CHART_WIDTH: f64 = 210.0;
const ROW: f64 = 14.5;
/// A few rows are spread out to fill about this height.
const HEIGHT: f64 = 370.0;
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
    pub margin: f64,
    pub ratios: Vec<Ratio>,
}

impl Ratio {
    /// `edge` is the end of the x axis.
    fn draw(&self, chart: &mut Chart, edge: f64, y: f64) -> Result<()> {
        let (pen, area) = (self.tone.pen(), chart.plotting_area());
        Ok(match self.value {
            Ok([low, ratio, high]) => area
                .draw(&PathElement::new([(low, y), (high, y)], stroke(pen.colour, 1.5)))
                .and(area.draw(&pen.marker((ratio, y), 3.4))),
            Err(ref word) => {
                area.draw(&Text::new(word.clone(), (edge, y), font(SMALL, pen.colour, HPos::Right)))
            }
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
        let left = widest(&labels, SMALL) + 14.0;
        let y = Scale::new(
            &Axis::new("", Ticks::Categories(labels)),
            (0..rows.len()).map(|index| index as f64),
        );

        let width = WIDTH.max(left + LEAST_CHART_WIDTH);
        let (right, mut top) = (width - 14.0, 2.0);
        for (text, size, colour) in [(&self.title, TEXT, INK), (&self.label_heading, SMALL, GREY)] {
            top = canvas.paragraph(
                &wrapped(text, size, width - 8.0),
                (4.0, top),
                &font(size, colour, HPos::Left),
            )?;
        }
        x.thin_out(right - left);
        let height = (HEIGHT / rows.len() as f64).clamp(ROW, 24.0);
        let size = (right - left, height * rows.len() as f64);
        canvas.chart((left, top), size, (left, LINE), [&x, &y], |chart| {
            let [bottom, top] = [0.0, 1.0].map(|end| y.value_at(end));
            chart.draw_series(Pen::of_band().bar([(band[0], top), (band[1], bottom)]))?;
            chart.draw_series(LineSeries::new([(1.0, bottom), (1.0, top)], stroke(INK, 1.0)))?;
            (0..)
                .zip(&rows)
                .try_for_each(|(index, row)| row.draw(chart, x.value_at(1.0), index.into()))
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
        Ok((width, canvas.legend(&legend, (4.0, top + 4.0), width - 8.0)?))
    }
}
