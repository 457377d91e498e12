//! Writes a drawing as a PDF of one page, with the glyphs that it uses embedded.

use anyhow::{Result, anyhow};
use miniz_oxide::deflate::compress_to_vec_zlib;
use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;
use ttf_parser::GlyphId;

use crate::drawing::{Colour, Drawing, OPACITY, Place, Shape};
use crate::font::{FACE, advance, glyph};

/// A drawing for a screen keeps its size at 96 pixels to the inch.
const POINTS_PER_PIXEL: f64 = 0.75;
/// The names by which the page's content refers to the font and to the opacity of bands.
const FONT: Name = Name(b"F");
const TRANSLUCENT: Name = Name(b"T");
/// The six capitals mark a subset.
const FONT_NAME: Name = Name(b"HALOBE+DejaVuSans");
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// Writes the font as the object `first` and the four after it.
fn embed_font(pdf: &mut Pdf, first: i32, drawing: &Drawing, glyphs: &GlyphRemapper) -> Result<()> {
    let [font, descendant, descriptor, to_unicode, file] =
        [0, 1, 2, 3, 4].map(|index| Ref::new(first + index));
    pdf.type0_font(font)
        .base_font(FONT_NAME)
        .encoding_predefined(Name(b"Identity-H"))
        .descendant_font(descendant)
        .to_unicode(to_unicode);
    let widths = glyphs.remapped_gids().map(|glyph| 1000.0 * advance(GlyphId(glyph)) as f32);
    pdf.cid_font(descendant)
        .subtype(CidFontType::Type2)
        .base_font(FONT_NAME)
        .system_info(IDENTITY)
        .font_descriptor(descriptor)
        .cid_to_gid_map_predefined(Name(b"Identity"))
        .widths()
        .consecutive(0, widths);
    let (bounds, scaled) = (FACE.global_bounding_box(), |units: i16| {
        1000.0 * f32::from(units) / f32::from(FACE.units_per_em())
    });
    pdf.font_descriptor(descriptor)
        .name(FONT_NAME)
        .flags(FontFlags::SYMBOLIC)
        .bbox(Rect::new(
            scaled(bounds.x_min),
            scaled(bounds.y_min),
            scaled(bounds.x_max),
            scaled(bounds.y_max),
        ))
        .italic_angle(0.0)
        .ascent(scaled(FACE.ascender()))
        .descent(scaled(FACE.descender()))
        .cap_height(scaled(FACE.capital_height().unwrap_or(FACE.ascender())))
        .stem_v(80.0)
        .font_file2(file);
    // This map lets a reader search and copy the text.
    let mut characters = UnicodeCmap::new(Name(b"Custom"), IDENTITY);
    for character in drawing.characters() {
        glyphs
            .get(glyph(character).0)
            .filter(|&id| id > 0)
            .inspect(|&id| characters.pair(id, character));
    }
    pdf.cmap(to_unicode, &characters.finish());
    let subset = subsetter::subset(dejavu::sans::regular(), 0, glyphs)
        .map_err(|error| anyhow!("cannot embed the font: {error}"))?;
    pdf.stream(file, &compress_to_vec_zlib(&subset, 6))
        .filter(Filter::FlateDecode)
        .pair(Name(b"Length1"), subset.len() as i32);
    Ok(())
}

fn trace(content: &mut Content, places: &[Place]) {
    for (index, &(x, y)) in places.iter().enumerate() {
        if index == 0 {
            content.move_to(x as f32, y as f32)
        } else {
            content.line_to(x as f32, y as f32)
        };
    }
}

fn draw(content: &mut Content, shape: &Shape, glyphs: &mut GlyphRemapper) {
    let shares = |colour: &Colour| colour.map(|channel| f32::from(channel) / 255.0);
    content.save_state();
    match shape {
        Shape::Line { places, width, dashes, colour } => {
            let [red, green, blue] = shares(colour);
            content.set_stroke_rgb(red, green, blue).set_line_width(*width as f32);
            trace(
                content.set_dash_pattern(dashes.iter().map(|&length| length as f32), 0.0),
                places,
            );
            content.stroke();
        }
        Shape::Area { outline, colour, is_translucent } => {
            let [red, green, blue] = shares(colour);
            if *is_translucent {
                content.set_parameters(TRANSLUCENT);
            }
            trace(content.set_fill_rgb(red, green, blue), outline);
            content.fill_nonzero();
        }
        Shape::Text(text) => {
            let ([red, green, blue], (x, y)) = (shares(&text.colour), text.start());
            let [a, b, c, d] =
                if text.is_vertical { [0.0, -1.0, -1.0, 0.0] } else { [1.0, 0.0, 0.0, -1.0] };
            let codes = Vec::from_iter(
                text.text.chars().flat_map(|own| glyphs.remap(glyph(own).0).to_be_bytes()),
            );
            content.set_fill_rgb(red, green, blue).begin_text().set_font(FONT, text.size as f32);
            content.set_text_matrix([a, b, c, d, x as f32, y as f32]).show(Str(&codes)).end_text();
        }
    }
    content.restore_state();
}

impl Drawing {
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let scale = if self.points_per_unit.is_some() { 1.0 } else { POINTS_PER_PIXEL };
        let [width, height, scale] =
            [self.size.0 * scale, self.size.1 * scale, scale].map(|value| value as f32);
        let (mut content, mut glyphs) = (Content::new(), GlyphRemapper::new());
        // A PDF's y axis points up.
        content
            .transform([scale, 0.0, 0.0, -scale, 0.0, height])
            .set_line_join(LineJoinStyle::RoundJoin);
        self.shapes.iter().for_each(|shape| draw(&mut content, shape, &mut glyphs));

        let [catalog, pages, page, stream, translucent, font] = [1, 2, 3, 4, 5, 6].map(Ref::new);
        let mut pdf = Pdf::new();
        // pdfLaTeX warns of any later version.
        pdf.set_version(1, 5);
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        let mut only = pdf.page(page);
        only.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(stream);
        let mut resources = only.resources();
        resources.fonts().pair(FONT, font);
        resources.ext_g_states().pair(TRANSLUCENT, translucent);
        drop(resources);
        drop(only);
        pdf.stream(stream, &compress_to_vec_zlib(&content.finish(), 6)).filter(Filter::FlateDecode);
        pdf.ext_graphics(translucent).non_stroking_alpha(OPACITY as f32);
        embed_font(&mut pdf, font.get(), self, &glyphs)?;
        Ok(pdf.finish())
    }
}
