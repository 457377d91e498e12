//! Writes a drawing as SVG.

use crate::drawing::{Align, Colour, Drawing, OPACITY, Place, Shape};

fn number(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn points(places: &[Place]) -> String {
    Vec::from_iter(places.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ")
}

fn hex([red, green, blue]: Colour) -> String {
    format!("#{red:02X}{green:02X}{blue:02X}")
}

fn element(shape: &Shape) -> String {
    match shape {
        Shape::Line { places, width, dashes, colour } => {
            let lengths =
                Vec::from_iter(dashes.iter().map(|&length| number(length).to_string())).join(" ");
            let dashes = if dashes.is_empty() {
                lengths
            } else {
                format!(r#" stroke-dasharray="{lengths}""#)
            };
            let (places, colour, width) = (points(places), hex(*colour), number(*width));
            format!(
                r#"<polyline points="{places}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>"#
            )
        }
        Shape::Area { outline, colour, is_translucent } => {
            let opacity =
                if *is_translucent { format!(r#" opacity="{OPACITY}""#) } else { String::new() };
            format!(r#"<polygon points="{}" fill="{}"{opacity}/>"#, points(outline), hex(*colour))
        }
        Shape::Text(text) => {
            let ([x, y, size], colour) =
                ([text.at.0, text.at.1, text.size].map(number), hex(text.colour));
            let anchor = match text.align {
                Align::Left => "start",
                Align::Centre => "middle",
                Align::Right => "end",
            };
            let turn = if text.is_vertical {
                format!(r#" transform="rotate(270 {x} {y})""#)
            } else {
                String::new()
            };
            let words = text.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            format!(
                "<text x=\"{x}\" y=\"{y}\" font-size=\"{size}\" text-anchor=\"{anchor}\" fill=\"{colour}\"{turn}>\n{words}\n</text>"
            )
        }
    }
}

impl Drawing {
    pub fn svg(&self) -> String {
        let [width, height] = [self.size.0, self.size.1].map(number);
        let unit = if self.points_per_unit.is_some() { "pt" } else { "" };
        let shapes = String::from_iter(self.shapes.iter().map(|shape| element(shape) + "\n"));
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}{unit}" height="{height}{unit}" viewBox="0 0 {width} {height}" font-family="DejaVu Sans, Verdana, sans-serif" stroke-linejoin="round">
<rect width="{width}" height="{height}" fill="#FFFFFF"/>
{shapes}</svg>
"##
        )
    }
}
