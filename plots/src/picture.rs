//! A finished picture. It is SVG, from which `resvg` and `svg2pdf` make the other formats.

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Tree};
use serde::Serialize;
use svg2pdf::{ConversionOptions, PageOptions};

use crate::font::FACE;

/// The resolution of a picture for paper. One for a screen gets two dots for each of its pixels.
const DOTS_PER_INCH: f32 = 300.0;

#[derive(Clone, Debug, Serialize)]
pub struct Picture {
    pub svg: String,
    pub(crate) is_for_paper: bool,
}

impl Picture {
    fn tree(&self) -> Result<Tree> {
        let mut options = Options::default();
        options.fontdb_mut().load_font_data(dejavu::sans::regular().into());
        Ok(Tree::from_str(&self.svg, &options)?)
    }

    /// The characters that PNG and PDF show as empty boxes.
    pub fn missing_characters(&self) -> String {
        let is_missing = |own: &char| !own.is_ascii() && FACE.glyph_index(*own).is_none();
        self.svg.chars().filter(is_missing).unique().collect()
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let (tree, mut bytes) = (self.tree()?, Vec::new());
        let scale = if self.is_for_paper { DOTS_PER_INCH / Options::default().dpi } else { 2.0 };
        let [width, height] =
            [tree.size().width(), tree.size().height()].map(|own| (own * scale) as u32);
        let mut image = Pixmap::new(width, height).context("the figure is too large for a PNG")?;
        resvg::render(&tree, Transform::from_scale(scale, scale), &mut image.as_mut());
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        let per_metre = (DOTS_PER_INCH / 0.0254).round() as u32;
        let density =
            png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter };
        encoder.set_pixel_dims(self.is_for_paper.then_some(density));
        encoder.set_color(png::ColorType::Rgba);
        encoder.write_header()?.write_image_data(image.data())?;
        Ok(bytes)
    }

    pub fn pdf(&self) -> Result<Vec<u8>> {
        let page = PageOptions { dpi: Options::default().dpi };
        let pdf = svg2pdf::to_pdf(&self.tree()?, ConversionOptions::default(), page);
        let mut bytes = pdf.map_err(|error| anyhow!("cannot make a PDF: {error}"))?;
        // pdfTeX warns of any version after 1.5, and the figures use nothing newer.
        bytes[..8].copy_from_slice(b"%PDF-1.5");
        Ok(bytes)
    }
}
