//! Paints a drawing as PNG.

use anyhow::{Context, Result};
use tiny_skia::{
    Color, FillRule, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash, Transform,
};
use ttf_parser::OutlineBuilder;

use crate::drawing::{Colour, Drawing, OPACITY, Place, Shape, Text};
use crate::font::{FACE, advance, glyph};

/// The resolution of a drawing for paper. One for a screen gets two pixels for each unit.
const DOTS_PER_INCH: f64 = 300.0;

struct Outline(PathBuilder);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}

fn path(places: &[Place]) -> Option<Path> {
    let (mut path, (first, rest)) = (PathBuilder::new(), places.split_first()?);
    path.move_to(first.0 as f32, first.1 as f32);
    rest.iter().for_each(|&(x, y)| path.line_to(x as f32, y as f32));
    path.finish()
}

fn paint([red, green, blue]: Colour, opacity: f64) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, (opacity * 255.0) as u8);
    paint
}

fn paint_text(image: &mut Pixmap, text: &Text, whole: Transform) {
    let ((x, y), mut along) = (text.start(), 0.0);
    let start = whole.pre_translate(x as f32, y as f32).pre_rotate(if text.is_vertical {
        -90.0
    } else {
        0.0
    });
    let unit = text.size as f32 / f32::from(FACE.units_per_em());
    for glyph in text.text.chars().map(glyph) {
        let mut outline = Outline(PathBuilder::new());
        FACE.outline_glyph(glyph, &mut outline);
        if let Some(path) = outline.0.finish() {
            let own = start.pre_translate(along as f32, 0.0).pre_scale(unit, -unit);
            image.fill_path(&path, &paint(text.colour, 1.0), FillRule::Winding, own, None);
        }
        along += advance(glyph) * text.size;
    }
}

impl Drawing {
    pub fn png(&self) -> Result<Vec<u8>> {
        let scale = if self.points_per_unit.is_some() { DOTS_PER_INCH / 72.0 } else { 2.0 };
        let [width, height] =
            [self.size.0, self.size.1].map(|length| (length * scale).round() as u32);
        let mut image = Pixmap::new(width, height).context("the figure is too large for a PNG")?;
        image.fill(Color::WHITE);
        let whole = Transform::from_scale(scale as f32, scale as f32);
        for shape in &self.shapes {
            match shape {
                Shape::Line { places, width, dashes, colour } => {
                    let dash =
                        StrokeDash::new(dashes.iter().map(|&length| length as f32).collect(), 0.0);
                    let stroke = Stroke {
                        width: *width as f32,
                        dash,
                        line_join: LineJoin::Round,
                        ..Stroke::default()
                    };
                    path(places).inspect(|path| {
                        image.stroke_path(path, &paint(*colour, 1.0), &stroke, whole, None)
                    });
                }
                Shape::Area { outline, colour, is_translucent } => {
                    let paint = paint(*colour, if *is_translucent { OPACITY } else { 1.0 });
                    path(outline).inspect(|path| {
                        image.fill_path(path, &paint, FillRule::Winding, whole, None)
                    });
                }
                Shape::Text(text) => paint_text(&mut image, text, whole),
            }
        }
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        encoder.set_color(png::ColorType::Rgba);
        let per_metre = (DOTS_PER_INCH / 0.0254).round() as u32;
        let density =
            png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter };
        encoder.set_pixel_dims(self.points_per_unit.map(|_| density));
        encoder.set_compression(png::Compression::Fast);
        encoder.write_header()?.write_image_data(image.data())?;
        Ok(bytes)
    }
}
