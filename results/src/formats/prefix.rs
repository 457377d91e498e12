//! Removes what launchers, CI systems and loggers write before each line of a program's output.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The prefixes that launchers add to a rank's output, such as `3:`, `nid001 3:`, `[3]` and
/// `[1,3]<stdout>:`.
static RANK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?:\[[^\]]*\])+(?:<\w+>)?:?|(?:[\w.-]+ )?\d+:)").expect("a valid pattern")
});
static PARTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\d+)|(\p{L}+)|.").expect("a valid pattern"));
const MAX_LENGTH: usize = 300;

/// The form of the text before the latest title. The lines below a title have a prefix of the same
/// form, though with another time or host in it.
#[derive(Default)]
pub struct Prefix {
    example: String,
    form: Option<Regex>,
}

impl Prefix {
    /// `example` is what stood before the `#` of a title.
    pub fn learn(&mut self, example: &str) {
        if example == self.example || example.len() > MAX_LENGTH {
            return;
        }
        let general = |part: &Captures| match &part[0] {
            _ if part.get(1).is_some() => "[0-9]+".into(),
            _ if part.get(2).is_some() => r"\p{L}+".into(),
            // A number may be padded with spaces, and an empty line ends after its prefix.
            " " => "(?: |$)".into(),
            "[" => r"\[ ?".into(),
            other => regex::escape(other),
        };
        let form = PARTS.replace_all(&example.replace("[ ", "["), general).into_owned();
        self.form = Regex::new(&format!("^{form}")).ok().filter(|_| !example.is_empty());
        self.example = example.into();
    }

    /// `line` must have single spaces between its words.
    pub fn removed_from<'a>(&self, line: &'a str) -> &'a str {
        let found = self.form.as_ref().and_then(|form| form.find(line)).or_else(|| RANK.find(line));
        line[found.map_or(0, |found| found.end())..].trim_start()
    }
}
