//! The one font of all figures. It is built into the program, because login nodes often have none.

use std::sync::LazyLock;

use ttf_parser::Face;

pub const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// Longer text is cut, so that a name cannot make a figure of any size.
const MAX_CHARACTERS: usize = 400;

pub static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is valid"));

/// A character that the font lacks is drawn as its empty box.
pub fn text_width(text: &str, size: f64) -> f64 {
    let advance =
        |character| FACE.glyph_hor_advance(FACE.glyph_index(character).unwrap_or_default());
    size * text.chars().filter_map(advance).map(f64::from).sum::<f64>()
        / f64::from(FACE.units_per_em())
}

pub fn widest<'a>(texts: impl IntoIterator<Item = &'a String>, size: f64) -> f64 {
    texts.into_iter().map(|text| text_width(text, size)).fold(0.0, f64::max)
}

/// Breaks `text` into lines that fit `room`: between words, and within a word that is too long.
pub fn wrapped(text: &str, size: f64, room: f64) -> Vec<String> {
    let mut text: String = text.chars().take(MAX_CHARACTERS + 1).collect();
    if text.chars().count() > MAX_CHARACTERS {
        text.pop();
        text.push('…');
    }
    let mut lines: Vec<String> = Vec::new();
    let fits = |line: &str, more: &str| text_width(line, size) + text_width(more, size) <= room;
    for word in
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
    {
        if let Some(line) = lines.last_mut().filter(|line| fits(line, &format!(" {word}"))) {
            *line += &format!(" {word}");
            continue;
        }
        lines.push(String::new());
        for character in word.chars().map(String::from) {
            match lines.last_mut().filter(|line| line.is_empty() || fits(line, &character)) {
                Some(line) => *line += &character,
                None => lines.push(character),
            }
        }
    }
    lines
}
