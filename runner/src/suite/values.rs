//! Parses the values of a sweep key: a single value, a list, a list without brackets (`64, 128`),
//! or a range.

use anyhow::Result;
use halobench_model::{
    Count, Form, InvalidInput, Key, KeyValue, Op, Setting, Size, Value, invalid, split_values,
};
use itertools::Itertools;

use crate::yaml::{Field, Node};

pub const MAX_CASES: usize = 1_000_000;
pub const TOO_MANY: &str =
    "the suite is past the limit of 1,000,000 cases; split it, or thin out a range";

pub const RANGE: &[Field] = &[
    ("from", "The first value."),
    ("to", "No value is larger than this."),
    ("times", "Each value is this many times the one before it."),
    ("step", "Each value is this much more than the one before it."),
];

fn is_all(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("all")
}

fn one(key: Key, text: &str) -> Result<Setting, InvalidInput> {
    let text = text.trim();
    if text.len() == 3 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(invalid!(
            "`{text}` begins with a zero; commas part values, so write 1024, not 1,024"
        ));
    }
    if key == Key::Ranks && is_all(text) {
        return Ok(Setting::Ranks(Count::ALL));
    }
    match key.parse(text)? {
        Setting::Size(size) if size.edges().contains(&0) => {
            Err(invalid!("a size is at least 1, not `{text}`"))
        }
        setting => Ok(setting),
    }
}

/// Rejects a comma that is probably a thousands separator. `16,384` would be read as the sizes 16
/// and 384, but 16384 is a power of two, so that is likely what the user meant.
fn check_thousands(before: &str, after: &str) -> Result<(), InvalidInput> {
    let whole = format!("{}{after}", before.trim());
    match after.len() == 3
        && before.trim().len() <= 3
        && whole.parse().is_ok_and(u64::is_power_of_two)
    {
        true => Err(invalid!(
            "commas part values; write {whole} for one size, or `{0}, {after}` for two",
            before.trim()
        )),
        false => Ok(()),
    }
}

/// Rejects three flags in a row, such as `periodic: [true, true, false]`. They look like one for each
/// axis, but a flat list is a list of values to sweep, which would silently measure something else.
fn check_flags<'a>(key: Key, texts: impl Iterator<Item = &'a str>) -> Result<(), InvalidInput> {
    match key == Key::Periodic && texts.filter(|text| bool::parse(text.trim()).is_ok()).count() > 2 {
        true => Err("a flat list measures each of its values; for each axis to have its own, name the periodic axes, such as xy".into()),
        false => Ok(()),
    }
}

/// The single value that a list within a list stands for, if it has one item for each axis:
/// `[8, 6, 4]` is the size `8x6x4`, and `[true, true, false]` is periodic in `xy`.
fn along_axes(key: Key, item: Node) -> Result<Option<String>, InvalidInput> {
    let Some(axes) = item.list() else { return Ok(None) };
    // An alias is a list of values that several keys share, so it is swept.
    let is_per_axis = axes.len() > 1 && !item.is_alias();
    let texts: Option<Vec<&str>> = axes.iter().map(|axis| axis.scalar()).collect();
    Ok(match (key, texts) {
        (Key::Size, _) => joined(key, &axes),
        (Key::Halo, Some(texts)) if is_per_axis => Some(texts.join("x")),
        (Key::Periodic, Some(texts)) if is_per_axis => {
            match texts.iter().map(|text| bool::parse(text)).collect::<Result<Vec<_>, _>>() {
                Ok(flags) if flags.len() != 3 => {
                    return Err(
                        "give a flag for each of x, y and z, or name the periodic axes, such as xy"
                            .into(),
                    );
                }
                Ok(flags) if !flags.contains(&true) => Some("false".into()),
                Ok(flags) => Some(
                    "xyz".chars().zip(flags).filter(|axis| axis.1).map(|axis| axis.0).collect(),
                ),
                Err(_) => Some(texts.concat()),
            }
        }
        _ => None,
    })
}

/// Parses `text` as a single value or, failing that, as a list separated by commas or spaces.
pub fn of_text(key: Key, text: &str) -> Result<Vec<Setting>, InvalidInput> {
    if key == Key::Op && is_all(text) {
        return Ok(Op::ALL.iter().copied().map(Setting::Op).collect());
    }
    one(key, text).map(|only| vec![only]).or_else(|error| {
        let by = |separator: char| {
            text.split(separator)
                .filter(|part| !part.trim().is_empty())
                .map(|part| one(key, part))
                .collect::<Result<Vec<_>, _>>()
        };
        let parts: Vec<Setting> =
            if text.contains(',') { by(',') } else { by(' ').map_err(|_| error.clone()) }?;
        for (before, after) in
            text.split(',').zip(text.split(',').skip(1)).filter(|_| key == Key::Size)
        {
            check_thousands(before, after)?;
        }
        check_flags(key, text.split([',', ' ']))?;
        if parts.is_empty() { Err(error) } else { Ok(parts) }
    })
}

/// Parses the values of `key` from a YAML node. `budget` is the number of values that the suite's
/// ranges may still produce, so that a range that is too long is rejected before it is expanded.
pub fn of_node(key: Key, node: Node, budget: &mut usize) -> Result<Vec<Setting>> {
    let refusal = |error: InvalidInput| node.error(format!("`{key}`: {error}"));
    match node.list() {
        _ if node.is_map() => typed_range(key, node, budget),
        None => of_text(key, node.text()?).map_err(refusal),
        Some(items) if items.is_empty() => {
            Err(refusal("the list is empty, which would measure nothing".into()))
        }
        Some(items) => {
            if let Some(whole) = joined(key, &items).filter(|_| key.form() == Some(Form::Compound))
            {
                return of_text(key, &whole).map_err(refusal);
            }
            check_flags(key, items.iter().filter_map(|item| item.scalar())).map_err(refusal)?;
            let mut values = Vec::new();
            for &item in &items {
                match along_axes(key, item).map_err(refusal)? {
                    Some(whole) => values.push(one(key, &whole).map_err(refusal)?),
                    None => values.extend(of_node(key, item, budget)?),
                }
            }
            for pair in
                items.windows(2).filter(|pair| key == Key::Size && pair[1].follows_bare_comma())
            {
                let [before, after] = [0, 1].map(|index| pair[index].scalar().unwrap_or_default());
                check_thousands(before, after).map_err(refusal)?;
            }
            Ok(values)
        }
    }
}

/// Joins list items that are the parts of one value: `[2, 1, 1]` becomes the grid `2x1x1`. None if
/// some item is a complete value by itself, as in `[2x1x1, 1x2x1]`.
fn joined(key: Key, items: &[Node]) -> Option<String> {
    let is_part = |text: &&str| match key {
        Key::Hosts => !text.contains([' ', ',']),
        _ => text.bytes().all(|byte| byte.is_ascii_digit()),
    };
    let parts: Option<Vec<&str>> = items.iter().map(|item| item.scalar().filter(is_part)).collect();
    Some(parts?.join(if matches!(key, Key::Grid | Key::Size) { "x" } else { " " }))
}

/// The values of an open key. Each is exact text, so only a list or a range gives several.
pub fn exact_of_node(key: Key, node: Node, budget: &mut usize) -> Result<Vec<Setting>> {
    let setting = |text: &str| Setting::Open(key, Value::of_text(text));
    match node.list() {
        _ if node.is_null() => Err(node.error(format!(
            "`{key}` has no value; write \"\" for an empty one, and quote a value that holds commas"
        ))),
        _ if node.is_map() => {
            let number = |text: &str| {
                let with_unit =
                    || Size::parse(text).ok().filter(|size| size.edges()[1..] == [1, 1]);
                let number =
                    Value::from(text).number().or(with_unit().map(|size| size.first() as f64));
                number.ok_or_else(|| invalid!("`{text}` is not a number"))
            };
            Ok(range(node, number, budget)?.map(|number| setting(&number.to_string())).collect())
        }
        None => Ok(vec![setting(node.text()?)]),
        Some(items) if items.is_empty() => {
            Err(node.error(format!("`{key}`: the list is empty, which would measure nothing")))
        }
        Some(items) => {
            items.into_iter().map(|item| exact_of_node(key, item, budget)).flatten_ok().collect()
        }
    }
}

/// The values of an open key in `--set`. Brackets around a list of several are left out.
pub fn exact_of_text(key: Key, text: &str) -> Vec<Setting> {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).map(split_values);
    let texts = inner.filter(|texts| texts.len() > 1).unwrap_or_else(|| split_values(text));
    texts.iter().map(|text| Setting::Open(key, Value::of_text(text))).collect()
}

fn typed_range(key: Key, node: Node, budget: &mut usize) -> Result<Vec<Setting>> {
    if !matches!(key.form(), Some(Form::Number | Form::Size)) {
        return Err(
            node.error(format!("`{key}` takes a value or a list; only numbers take a range"))
        );
    }
    let number = |text: &str| match one(key, text)? {
        Setting::Size(Size::Plane(_) | Size::Volume(_)) | Setting::Ranks(Count::ALL) => {
            Err("a range runs over single numbers".into())
        }
        setting => {
            Ok(setting.value().integer().ok_or(invalid!("`{text}` is not a number"))? as f64)
        }
    };
    let setting = |number: f64| key.parse(&number.to_string()).map_err(|error| node.error(error));
    range(node, number, budget)?.map(setting).collect()
}

/// The numbers of a range whose bounds `number` parses. They are rounded to whole numbers unless
/// `from`, `to` or `step` has a fraction.
fn range(
    node: Node,
    number: impl Fn(&str) -> Result<f64, InvalidInput> + Copy,
    budget: &mut usize,
) -> Result<impl Iterator<Item = f64>> {
    let fields = node.fields(RANGE)?;
    let factor = |text: &str| {
        text.parse()
            .ok()
            .filter(|&factor: &f64| factor > 1.0)
            .ok_or(invalid!("it must be a number above 1, not `{text}`, or the range never ends"))
    };
    let (Some(from), Some(to)) = (fields.parse("from", number)?, fields.parse("to", number)?)
    else {
        return Err(node.error("a range needs `from` and `to`"));
    };
    let step = fields.parse("step", number)?;
    let (count, nth): (f64, Box<dyn Fn(f64) -> f64>) = match (fields.parse("times", factor)?, step)
    {
        _ if to < from => {
            return Err(node.error("the range is empty: `to` is less than `from`"));
        }
        (Some(times), None) if from > 0.0 => {
            ((to / from).log(times), Box::new(move |n| from * times.powf(n)))
        }
        (None, Some(step)) if step > 0.0 => {
            ((to - from) / step, Box::new(move |n| from + step * n))
        }
        (Some(_), None) | (None, Some(_)) => {
            return Err(node.error("the range never ends: it does not grow"));
        }
        _ => return Err(node.error("a range needs either `times` or `step`")),
    };
    let count = (count + 1e-9).floor() + 1.0;
    if count > MAX_CASES.min(*budget) as f64 {
        return Err(node.error(TOO_MANY));
    }
    *budget -= count as usize;
    let is_whole = [from, to].into_iter().chain(step).all(|number| number.fract() == 0.0);
    // Ten digits hide the rounding error that would make 0.30000000000000004 of 0.1 + 0.2.
    let rounded = move |number: f64| match is_whole {
        true => number.round(),
        false if number.abs() < step.unwrap_or(0.0) * 1e-9 => 0.0,
        false => format!("{number:.9e}").parse().expect("a number"),
    };
    Ok((0..count as usize).map(move |n| rounded(nth(n as f64)).min(to)))
}
