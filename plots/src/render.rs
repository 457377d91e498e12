//! Renders a figure as SVG or PNG.

use anyhow::Result;
use plotters::prelude::{BitMapBackend, DrawingBackend, IntoDrawingArea, SVGBackend, WHITE};

use crate::Figure;
use crate::canvas::{Canvas, PIXEL_SCALE, failed};
use crate::layout::Layout;

fn paint(layout: &Layout, backend: impl DrawingBackend, text_lift: f64) -> Result<()> {
    let canvas = Canvas { area: backend.into_drawing_area(), text_lift };
    canvas.area.fill(&WHITE).map_err(failed)?;
    layout.draw(&canvas)?;
    canvas.area.present().map_err(failed)
}

impl Figure {
    pub fn svg(&self) -> Result<String> {
        let (layout, mut svg) = (Layout::new(self), String::new());
        let (width, height) = layout.size();
        let size = (width * PIXEL_SCALE, height * PIXEL_SCALE);
        paint(&layout, SVGBackend::with_string(&mut svg, size), 0.0)?;
        let size = |scale| format!(r#"width="{}" height="{}""#, width * scale, height * scale);
        Ok(svg.replacen(&size(PIXEL_SCALE), &format!(r#"{} stroke-linecap="round""#, size(1)), 1))
    }

    /// Renders at two pixels per point. `plotters` does not anti-alias, so the figure is drawn at
    /// twice that resolution and each 2x2 block of pixels is averaged.
    pub fn png(&self) -> Result<Vec<u8>> {
        let layout = Layout::new(self);
        let (width, height) = layout.size();
        let (width, height) = (width * PIXEL_SCALE, height * PIXEL_SCALE);
        let row_bytes = 3 * width as usize;
        let mut large = vec![0; row_bytes * height as usize];
        paint(&layout, BitMapBackend::with_buffer(&mut large, (width, height)), 0.12)?;

        let mut small = Vec::with_capacity(large.len() / 4);
        for rows in large.chunks(2 * row_bytes) {
            for (above, below) in rows[..row_bytes].chunks(6).zip(rows[row_bytes..].chunks(6)) {
                let mean = |channel: usize| {
                    let sum = |pair: &[u8]| u16::from(pair[channel]) + u16::from(pair[channel + 3]);
                    (sum(above) + sum(below)) / 4
                };
                small.extend([0, 1, 2].map(|channel| mean(channel) as u8));
            }
        }
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, width / 2, height / 2);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&small)?;
        Ok(bytes)
    }
}
