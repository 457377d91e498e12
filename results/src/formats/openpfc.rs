//! Parses the table that OpenPFC's halo bandwidth program prints. The halobench worker can print
//! the same table.

use anyhow::{Context, Result};
use halobench_model::protocol::Failure;
use halobench_model::{Case, Key, Setting, Value};

use super::table::{Format, parse_decimal};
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

#[derive(Default)]
pub struct Reader {
    in_table: bool,
    settings: Vec<Setting>,
    nodes: Option<i64>,
}

impl Reader {
    fn set(&mut self, key: Key, text: &str) -> Result<()> {
        self.settings.push(key.parse(text)?);
        Ok(())
    }

    fn record(&self, size: &str) -> Result<Record> {
        let size = Key::Size.parse(size)?;
        let ranks = self.settings.iter().find(|setting| setting.key() == Key::Ranks);
        ranks.context("the table has no `# ranks` line above it")?;
        let case = Case::resolve(self.settings.iter().chain([&size]))?;
        let mut keys = case.parameters();
        keys.set(Key::Bind, Value::Null);
        if self.settings.iter().all(|setting| setting.key() != Key::Pages) {
            keys.set(Key::Pages, Value::Null);
        }
        Ok(Record { nodes: self.nodes, ..Record::new(keys, "", 1) })
    }
}

impl Format for Reader {
    fn is_title(&self, words: &[&str]) -> bool {
        matches!(words, [_, "halo", ..])
    }

    fn end_table(&mut self) {
        self.in_table = false;
    }

    fn comment(&mut self, text: &str) -> Result<Option<Record>> {
        let words: Vec<&str> = text.split_whitespace().collect();
        match words[..] {
            [_, "halo", "bandwidth" | "bandwidth,", ..] => *self = Self::default(),
            ["N", "Send_B", "Time_us", ..] => self.in_table = true,
            ["gpu_aware", aware @ ("0" | "1"), ..] => {
                self.set(Key::Route, if aware == "1" { "aware" } else { "staged" })?
            }
            ["skip", size, ..] if self.in_table && size.starts_with("n=") => {
                let reason = text
                    .split_once('(')
                    .map_or("skipped", |(_, rest)| rest.strip_suffix(')').unwrap_or(rest));
                return Ok(Some(self.record(&size[2..])?.failed(Failure::skipped(reason))));
            }
            _ => {}
        }
        let is_header = matches!(
            words[..],
            ["backend", _, "device", ..]
                | ["ranks", _, "nodes", ..]
                | [_, "halo", "bandwidth,", ..]
        );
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

    fn row(&mut self, words: &[&str]) -> Result<Option<Record>> {
        let [size, sent, time, _, _, remote, own, offnode, ref rest @ ..] = *words else {
            return Ok(None);
        };
        let numbers = [size, sent, remote, own, offnode].map(|word| word.parse::<i64>().ok());
        let (
            true,
            Some(time),
            [Some(_), sent @ Some(_), remote @ Some(_), own @ Some(_), offnode @ Some(_)],
        ) = (self.in_table, parse_decimal(time), numbers)
        else {
            return Ok(None);
        };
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
        Ok(Some(record))
    }
}
