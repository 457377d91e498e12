//! Parses the table that OpenPFC's halo bandwidth program prints. The halobench worker can print
//! the same table.

use std::mem;

use anyhow::{Result, ensure};
use halobench_model::protocol::Failure;
use halobench_model::{Case, Freshness, Key, Setting, Value};

use super::table::{Format, Line, parse_decimal};
use crate::Record;

/// The words of the table's header that are followed by a value, and the key that each one sets.
const HEADER_KEYS: [(&str, Key); 9] = [
    ("backend", Key::Backend),
    ("ranks", Key::Ranks),
    ("grid", Key::Grid),
    ("directions", Key::Axis),
    ("halo", Key::Halo),
    ("iters", Key::Iters),
    ("warmup", Key::Warmup),
    ("method", Key::Method),
    ("pages", Key::Pages),
];

const UNLESS_SAID: Setting = Setting::Data(Freshness::Static);

#[derive(Default)]
pub struct Reader {
    in_table: bool,
    /// Whether a header may follow. Any other header belongs to a table without a title.
    expects_header: bool,
    settings: Vec<Setting>,
    nodes: Option<i64>,
}

impl Reader {
    fn set(&mut self, key: Key, text: &str) -> Result<()> {
        self.settings.push(key.parse(text)?);
        Ok(())
    }

    /// None if `size` is not one that this table can have.
    fn record(&self, size: &str) -> Option<Record> {
        let size = Key::Size.parse(size).ok()?;
        let case =
            Case::resolve([&UNLESS_SAID].into_iter().chain(&self.settings).chain([&size])).ok()?;
        let mut keys = case.parameters();
        keys.set(Key::Bind, Value::Null);
        if self.settings.iter().all(|setting| setting.key() != Key::Pages) {
            keys.set(Key::Pages, Value::Null);
        }
        Some(Record { nodes: self.nodes, ..Record::new(keys, "", 1) })
    }
}

impl Format for Reader {
    fn is_title(&self, text: &str) -> bool {
        text.split_once(' ').is_some_and(|(_, rest)| rest.starts_with("halo bandwidth"))
    }

    fn end_table(&mut self) {
        self.in_table = false;
    }

    fn is_in_table(&self) -> bool {
        self.in_table
    }

    fn read(&mut self, line: &Line, rows: &mut Vec<Record>) -> Result<()> {
        let is_header = matches!(line.words, ["N", "Send_B", ..]);
        rows.extend(if line.is_comment || is_header {
            self.comment(line)?
        } else {
            self.row(line.words)
        });
        Ok(())
    }
}

impl Reader {
    fn comment(&mut self, &Line { text, words, .. }: &Line) -> Result<Option<Record>> {
        match words[..] {
            _ if self.is_title(text) => *self = Self::default(),
            ["N", "Send_B", "Time_us", ..] => {
                let has_ranks = self.settings.iter().any(|setting| setting.key() == Key::Ranks);
                ensure!(has_ranks, "the table has no `# ranks` line above it");
                self.in_table = mem::take(&mut self.expects_header);
            }
            ["gpu_aware", aware @ ("0" | "1"), ..] => {
                self.set(Key::Route, if aware == "1" { "aware" } else { "staged" })?
            }
            ["skip", size, ..] if self.in_table && size.starts_with("n=") => {
                let reason = text
                    .split_once('(')
                    .map_or("skipped", |(_, rest)| rest.strip_suffix(')').unwrap_or(rest));
                return Ok(self.record(&size[2..]).map(|row| row.failed(Failure::skipped(reason))));
            }
            _ => {}
        }
        let is_header = matches!(
            words[..],
            ["backend", _, "device", ..]
                | ["ranks", _, "nodes", ..]
                | [_, "halo", "bandwidth,", ..]
        );
        self.expects_header |= is_header;
        for pair in words
            .windows(2)
            .skip(usize::from(words.get(1) == Some(&"halo")) * 2)
            .filter(|_| is_header)
        {
            match HEADER_KEYS.iter().find(|(word, _)| *word == pair[0]) {
                Some(&(_, key)) => self.set(key, pair[1])?,
                None if pair[0] == "nodes" => self.nodes = pair[1].parse().ok(),
                None => {}
            }
        }
        if let ["case", ref pairs @ ..] = words[..] {
            for (name, value) in pairs.iter().filter_map(|pair| pair.split_once('=')) {
                self.set(Key::named(name)?, value)?;
            }
        }
        Ok(None)
    }

    fn row(&self, words: &[&str]) -> Option<Record> {
        let [size, sent, time, _, _, remote, own, offnode, ref rest @ ..] = *words else {
            return None;
        };
        let numbers = [size, sent, remote, own, offnode]
            .map(|word| word.parse::<i64>().ok().filter(|&number| number >= 0));
        let (
            true,
            Some(time),
            [Some(_), sent @ Some(_), remote @ Some(_), own @ Some(_), offnode @ Some(_)],
        ) = (self.in_table, parse_decimal(time), numbers)
        else {
            return None;
        };
        // Any other word after the columns means that two lines have run together.
        if rest.iter().any(|word| !word.contains('=')) {
            return None;
        }
        let least = rest.iter().find_map(|word| word.strip_prefix("send_min=")?.parse().ok());
        let mut record = Record {
            send_bytes: sent,
            send_bytes_min: least.or(sent),
            remote_faces: remote,
            self_faces: own,
            offnode_faces: offnode,
            ..self.record(size)?
        };
        record.set_time(time);
        Some(record)
    }
}
