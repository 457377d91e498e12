//! Writes a program's output to a log of limited size. Of long output it keeps the beginning and
//! the end, where the cause of a failure is usually found.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use halobench_results::secrets::mask;
use regex::Regex;

/// What Open MPI puts before each piece of a rank's output if asked to, and what Hydra is asked to put there.
pub static BRACKETED_LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[^\[\]\s]*,(\d+)\]<\w+>:").expect("a valid pattern"));

const HEAD_BYTES: usize = 512 << 10;
const TAIL_BYTES: usize = 512 << 10;

fn is_line_end(byte: &u8) -> bool {
    b"\n\r".contains(byte)
}

/// Reads `output` to its end even if the log cannot be written, so that the program never blocks.
/// `copy` gets all of it, as it is. The log gets whole lines, because a part of a secret would not be
/// recognised.
pub fn capture(
    mut output: impl Read,
    path: &Path,
    masks: bool,
    mut copy: Option<impl Write>,
) -> io::Result<()> {
    let mut log = File::create(path);
    let mut write = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        let masked = masks.then(|| mask(&text)).filter(|masked| *masked != text);
        drop(log.as_mut().map(|log| log.write_all(masked.as_deref().map_or(bytes, str::as_bytes))));
    };
    let (mut buffer, mut unwritten, mut tail, mut total) =
        (vec![0; 64 << 10], Vec::new(), VecDeque::new(), 0);
    loop {
        let length = output.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        copy.iter_mut().for_each(|copy| drop(copy.write_all(&buffer[..length])));
        let (head, rest) = buffer[..length].split_at(length.min(HEAD_BYTES.saturating_sub(total)));
        unwritten.extend(head);
        if let Some(end) = head.iter().rposition(is_line_end) {
            write(unwritten.drain(..unwritten.len() - head.len() + end + 1).as_slice());
        }
        tail.extend(rest);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        total += length;
    }
    if let between @ 1.. = total.saturating_sub(HEAD_BYTES + TAIL_BYTES) {
        let cut =
            tail.iter().position(is_line_end).or(tail.iter().position(u8::is_ascii_whitespace));
        let left_out = unwritten.len() + between + tail.drain(..cut.map_or(0, |end| end + 1)).len();
        unwritten = format!("[{left_out} bytes of output left out]\n").into_bytes();
    }
    unwritten.extend(tail);
    write(&unwritten);
    Ok(())
}

pub fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The last lines that a program printed, formatted as ` [text]` to be appended to a message. The
/// report that launchers add after a failure is left out.
pub fn end_of_output(log: &str) -> String {
    const LAUNCHER_REPORTS: [&str; 6] = [
        "Primary job  terminated",
        "MPI_ABORT was invoked",
        "BAD TERMINATION",
        "prterun detected",
        "prterun noticed",
        "srun: error:",
    ];
    let own = LAUNCHER_REPORTS.iter().filter_map(|mark| log.find(mark)).min().unwrap_or(log.len());
    let unlabelled = BRACKETED_LABEL.replace_all(&log[..own], "");
    let lines = unlabelled.split(['\n', '\r']).map(str::trim);
    let said = lines.rev().filter(|line| line.contains(|c| !"-=* ".contains(c))).take(4);
    let mut last =
        Vec::from_iter(said.map(|line| format!("{:.160}", console::strip_ansi_codes(line))));
    last.reverse();
    match last.join(" | ").replace(char::is_control, " ") {
        text if text.is_empty() => " [it printed nothing]".into(),
        text => format!(" [its output ends: {text}]"),
    }
}
