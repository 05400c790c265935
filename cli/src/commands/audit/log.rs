//! One file of the audit log, which servers may still be appending to.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use memchr::memrchr;

use super::line::Filter;

/// Yields the whole lines that the file has so far, many at a time, and more once it has grown.
pub struct Log {
    path: PathBuf,
    reader: BufReader<File>,
    partial: Vec<u8>,
}

impl Log {
    pub fn open(path: PathBuf) -> Option<Log> {
        Some(Log { reader: BufReader::with_capacity(64 << 10, File::open(&path).ok()?), path, partial: Vec::new() })
    }

    /// The last `count` lines that pass `filter`, oldest first. It reads only as far back as it must.
    pub fn tail(&mut self, count: usize, filter: &Filter) -> VecDeque<Vec<u8>> {
        let mut found = VecDeque::new();
        let length = self.reader.get_ref().metadata().map_or(0, |metadata| metadata.len());
        let (mut start, mut step) = (length, 64 << 10);
        loop {
            start = start.saturating_sub(step);
            step *= 8;
            found.clear();
            self.partial.clear();
            // Except at the top, the first line is only the end of one.
            if self.reader.seek(SeekFrom::Start(start)).is_err() || start > 0 && self.reader.skip_until(b'\n').is_err()
            {
                return found;
            }
            for lines in self.by_ref() {
                let newest = filter.candidates(&lines).into_iter().rev().filter(|line| filter.pass(line).is_some());
                let newest: Vec<&[u8]> = newest.take(count).collect();
                found.extend(newest.into_iter().rev().map(<[u8]>::to_vec));
                found.drain(..found.len().saturating_sub(count));
            }
            if found.len() == count || start == 0 {
                return found;
            }
        }
    }

    /// Whether calls now go to another file than this: a new day's, or a fresh one under the same name.
    pub fn is_over(&mut self, newest: &Path) -> bool {
        let position = self.reader.stream_position().unwrap_or_default();
        newest > self.path.as_path() || fs::metadata(&self.path).is_ok_and(|metadata| metadata.len() < position)
    }
}

impl Iterator for Log {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let fresh = self.reader.fill_buf().ok().filter(|fresh| !fresh.is_empty())?;
            let end = memrchr(b'\n', fresh).map(|last| last + 1);
            let taken = end.unwrap_or(fresh.len());
            self.partial.extend_from_slice(&fresh[..taken]);
            self.reader.consume(taken);
            if end.is_some() {
                return Some(std::mem::take(&mut self.partial));
            }
        }
    }
}
