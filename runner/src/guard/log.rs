//! Writes a program's output to a log of limited size. Of long output it keeps the beginning and
//! the end, where the cause of a failure is usually found.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::{fs, io};

const HEAD_BYTES: usize = 512 << 10;
const TAIL_BYTES: usize = 512 << 10;

/// Reads `output` to its end even if the log cannot be written, so that the program never blocks.
pub fn capture(mut output: impl Read, path: &Path) -> io::Result<()> {
    let mut log = File::create(path);
    let mut write = |bytes: &[u8]| drop(log.as_mut().map(|log| log.write_all(bytes)));
    let (mut buffer, mut tail, mut total) = (vec![0; 64 << 10], VecDeque::new(), 0);
    loop {
        let length = output.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        let (head, rest) = buffer[..length].split_at(length.min(HEAD_BYTES.saturating_sub(total)));
        write(head);
        tail.extend(rest);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        total += length;
    }
    if let left_out @ 1.. = total.saturating_sub(HEAD_BYTES + TAIL_BYTES) {
        write(format!("\n[{left_out} bytes of output left out]\n").as_bytes());
    }
    write(tail.make_contiguous());
    Ok(())
}

pub fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
