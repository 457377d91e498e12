//! The runner's end of the events file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use halobench_model::protocol::Event;

pub struct EventReader {
    pub path: PathBuf,
    offset: u64,
}

impl EventReader {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    /// The events that are new and whole. A line that is still being written is left for later;
    /// one that is damaged is dropped, and its case then counts as not finished.
    pub fn read(&mut self) -> io::Result<Vec<Event>> {
        // Opened anew each time: NFS shows another host's writes only to a fresh open.
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_to_end(&mut bytes)?;
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        self.offset += whole as u64;
        Ok(bytes[..whole]
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }
}
