//! Masks secrets in text that is to be stored or shown.
//!
//! A secret is recognised in two ways. It may stand after a name such as `API_TOKEN=` or
//! `--password`, or be the password of a URL. Or it may be a value that this process has met in such a
//! place before, as when a failing program prints a CI job's token.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, RwLock};

use halobench_model::{MASK, is_secret};
use regex::Regex;
use serde_json::Value as Json;

/// The values that have been met, the longest first.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Finds the words that [`is_secret`] may accept.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)[\w.-]*(?:token|secret|pass|pwd|key|auth|cred|jwt|cookie|_pat)[\w.-]*")
});
/// What follows a name: a separator, and a value with or without quotes.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^["']?([ \t]*=[ \t]*|:[ \t]*|[ \t]+)(?:"([^"\n]*)"|'([^'\n]*)'|(?:Bearer |Basic )?([^\s"';&]+))"#,
    )
});
/// A password, or a token in place of a user's name. A port and a path are neither.
static IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"://(?:[^\s/:@]*:([^\s/]+|[^\s/@]*[^\s/@0-9][^\s@]*)|([^\s/:@]{20,}))@")
});
/// After these words come a variable's name and then its value.
const SETTERS: [&str; 5] = ["-genv", "-env", "setenv", "-mca", "--mca"];

/// The place of the value that follows the name at `name`, if that is a secret.
fn value_after(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let (word, parts) = (&text[name.clone()], VALUE.captures(&text[name.end..])?);
    let found = parts.iter().skip(2).flatten().next()?;
    // Without quotes, the value may be the last item of a YAML list.
    let value = parts
        .get(4)
        .map_or(found.as_str(), |bare| bare.as_str().trim_end_matches([',', ']', '}', ')']));
    let is_assigned = match parts[1].trim() {
        "=" => true,
        // `PASS: test_a` is a line of many a program's output.
        ":" => word.len() > 4,
        _ if word.starts_with('-') => !value.starts_with('-'),
        _ => text[..name.start]
            .split_whitespace()
            .next_back()
            .is_some_and(|word| SETTERS.contains(&word)),
    };
    let start = name.end + found.start();
    (is_assigned && is_secret(word, value)).then_some(start..start + value.len())
}

/// Where `text` has a secret after its name or in a URL, in order. A value that refers to a variable,
/// a placeholder or a pattern's group is none.
fn marked_places(text: &str) -> Vec<Range<usize>> {
    let named = NAME.find_iter(text).filter_map(|name| value_after(text, name.range()));
    let in_urls =
        IN_URL.captures_iter(text).filter_map(|url| Some(url.get(1).or(url.get(2))?.range()));
    let is_literal = |place: &Range<usize>| {
        let is_quoted = text[..place.start].ends_with('\'');
        let value = &text[place.clone()];
        let is_reference = value.starts_with(['$', '`']) && !is_quoted;
        !is_reference && !value.starts_with(['{', '[', '(', '\\']) && !value.starts_with(MASK)
    };
    let mut places = Vec::from_iter(named.chain(in_urls).filter(is_literal));
    places.sort_by_key(|place| place.start);
    places.dedup_by(|later, earlier| later.start < earlier.end);
    places
}

/// Masks `value` from now on, wherever it appears. That is left undone where it would garble other
/// text: for a very short value, a short word, or the path of a file.
pub fn remember(value: &str) {
    for line in value.lines().map(str::trim) {
        let is_word = line.len() < 8 && line.bytes().all(|byte| byte.is_ascii_alphabetic());
        if line.len() >= 6 && !is_word && !(line.starts_with('/') && Path::new(line).exists()) {
            let mut known = KNOWN.write().expect("nothing panics while it is held");
            if !known.iter().any(|other| other == line) {
                let place = known.partition_point(|other| other.len() > line.len());
                known.insert(place, line.into());
            }
        }
    }
}

/// Remembers the secrets that are marked as such in `text`.
pub fn learn(text: &str) {
    marked_places(text).into_iter().for_each(|place| remember(&text[place]));
}

pub fn learn_variable(name: &str, value: &str) {
    learn(value);
    if is_secret(name, value) {
        remember(value);
    }
}

/// Remembers the secrets in a site or a run's settings.
pub fn learn_json(json: &Json) {
    match json {
        Json::String(text) => learn(text),
        Json::Array(items) => {
            learn(&Vec::from_iter(items.iter().filter_map(Json::as_str)).join(" "));
            items.iter().for_each(learn_json);
        }
        Json::Object(fields) => fields.iter().for_each(|(name, value)| match value {
            Json::String(text) => learn_variable(name, text),
            other => learn_json(other),
        }),
        _ => {}
    }
}

pub fn known() -> Vec<String> {
    KNOWN.read().expect("nothing panics while it is held").clone()
}

/// Masks only the values that have been met. It suits our own messages, in which `KEY=VALUE` is no secret.
pub fn mask_known(text: &str) -> Cow<'_, str> {
    let known = KNOWN.read().expect("nothing panics while it is held");
    known.iter().fold(Cow::Borrowed(text), |text, value| {
        if text.contains(value) { text.replace(value, MASK).into() } else { text }
    })
}

pub fn mask(text: &str) -> Cow<'_, str> {
    let mut text = mask_known(text);
    for place in marked_places(&text).into_iter().rev() {
        text.to_mut().replace_range(place, MASK);
    }
    text
}

pub fn mask_variable<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    if is_secret(name, value) { MASK.into() } else { mask(value) }
}

/// Whether the value of a case's key is a secret. Such a value is refused, so its name alone does not
/// decide: `sort_key` may well be `name`.
pub fn is_secret_value(name: &str, value: &str) -> bool {
    let is_word =
        value.len() < 8 || value.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    mask(value) != value || (is_secret(name, value) && !is_word)
}

/// Masks the words of a command line, in which a secret may be the word after its name.
pub fn mask_words(words: &[String]) -> Vec<String> {
    let masked = |(index, word): (usize, &String)| {
        let before = words[index.saturating_sub(2)..index].join(" ") + " ";
        let is_value =
            marked_places(&(before.clone() + word)).iter().any(|place| place.start == before.len());
        match word.split_once('=') {
            _ if is_value => MASK.into(),
            Some((name, value)) if !name.contains(' ') && is_secret(name, value) => {
                format!("{name}={MASK}")
            }
            _ => mask(word).into_owned(),
        }
    };
    words.iter().enumerate().map(masked).collect()
}

/// Masks every text in a site or a run's settings.
pub fn mask_json(json: &mut Json) {
    match json {
        Json::String(text) => *text = mask(text).into_owned(),
        Json::Array(items) => {
            match items.iter().map(|item| item.as_str().map(String::from)).collect() {
                Some::<Vec<_>>(words) => *json = mask_words(&words).into(),
                None => items.iter_mut().for_each(mask_json),
            }
        }
        Json::Object(fields) => fields.iter_mut().for_each(|(name, value)| match value {
            Json::String(text) => *text = mask_variable(name, text).into_owned(),
            other => mask_json(other),
        }),
        _ => {}
    }
}

pub(crate) fn masked_settings(settings: &str) -> serde_json::Result<String> {
    let mut json = serde_json::from_str(settings)?;
    mask_json(&mut json);
    serde_json::to_string(&json)
}

/// A variable's entry in the provenance is named `env NAME`.
pub(crate) fn masked_fact(name: &str, value: &str) -> String {
    mask_variable(name.strip_prefix("env ").unwrap_or_default(), value).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_its_name_or_a_url_marks_it() {
        for line in [
            "module load a; export LICENSE_TOKEN=@; ulimit -s unlimited",
            "export A=1 DB_PASSWORD='@' B=2",
            "setenv API_KEY @",
            "mpirun -genv API_TOKEN @ -n 2",
            "command: [./app, --token=@]",
            "app --password @ --size 8",
            r#"{"client_secret": "@", "a": 1}"#,
            "curl -H 'Authorization: Bearer @' https://example.org",
            "https://example.org/a?private_token=@&b=1",
        ] {
            assert_eq!(mask(&line.replace('@', "x9!q")), line.replace('@', MASK));
        }
        for password in ["pw", "p@ss", "a/b+c", "1234"] {
            assert_eq!(
                mask(&format!("postgres://me:{password}@db/x")),
                "postgres://me:<masked>@db/x"
            );
        }
    }

    #[test]
    fn settings_and_references_stay() {
        for line in [
            "-x UCX_IB_PKEY=0x8001 -x I_MPI_SHM_BYPASS=enable",
            "export TOKEN=$(cat ~/token) OTHER_TOKEN=\"$TOKEN\"",
            "command: [app, --token={token}, --no-auth, --size, 8]",
            "PASS: test_a; the key size is unknown; key=ranks",
            r"pattern: 'PASS=(\d+)'",
            "ssh://git@example.org:22/a@b http://example.org:8080/a@b",
            "API_TOKEN=<masked>",
        ] {
            assert_eq!(mask(line), line);
        }
    }

    #[test]
    fn a_value_that_was_met_is_masked_without_its_name() {
        learn_variable("CI_JOB_TOKEN", "glcbt-64_aZ81");
        learn_variable("DB_PASSWORD", "mpich");
        assert_eq!(mask("mpich: denied for glcbt-64_aZ81."), "mpich: denied for <masked>.");
        let words = ["-genv", "API_KEY", "a b", "-x", "A_TOKEN=c d", "-n"].map(String::from);
        assert_eq!(mask_words(&words).join(" "), "-genv API_KEY <masked> -x A_TOKEN=<masked> -n");
    }
}
