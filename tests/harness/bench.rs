//! Measures toolrack beside a peer in one run, and keeps the rows for the report.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::{Client, installed};

pub const BARE_WRITE: &str = "write, fsync, rename";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub what: String,
    /// `ms`, `MB` or another unit of which less is better.
    pub unit: String,
    pub ours: f64,
    /// What it is compared with, and that one's figure.
    pub against: Option<(String, f64)>,
    /// The most that is aimed for: a ratio if there is a peer, else a figure.
    pub goal: Option<f64>,
}

impl Row {
    /// The ratio to the peer, else our own figure.
    pub fn result(&self) -> f64 {
        self.against.as_ref().map_or(self.ours, |(_, theirs)| self.ours / theirs)
    }

    pub fn meets_goal(&self) -> bool {
        self.goal.is_none_or(|goal| self.result() <= goal)
    }
}

/// One server's part of the benchmark. Its arguments are `NAME=VALUE` pairs.
pub struct Bench {
    part: &'static str,
    rows: Vec<Row>,
}

/// Where each part leaves its rows.
pub fn results_folder() -> PathBuf {
    crate::profile_folder().with_file_name("bench")
}

impl Bench {
    pub fn new(part: &'static str) -> Bench {
        println!("\n{part}");
        Bench { part, rows: Vec::new() }
    }

    /// The value of the argument `name=VALUE`, such as a real folder to use in place of a generated one.
    pub fn argument(&self, name: &str) -> Option<String> {
        std::env::args().find_map(|argument| Some(argument.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    }

    /// A peer's program, or a line that says that it is missing.
    pub fn peer(&self, name: &str) -> Option<PathBuf> {
        installed(name).or_else(|| {
            println!("  ({name} is not on PATH, so it is left out)");
            None
        })
    }

    /// Times both in turns, after a warm-up, and records the medians. Each must check its own answer.
    pub fn compare(
        &mut self,
        what: &str,
        goal: Option<f64>,
        rounds: usize,
        mut ours: impl FnMut(),
        peer: &str,
        mut theirs: impl FnMut(),
    ) {
        self.compare_timed(what, goal, rounds, || timed(&mut ours), peer, || timed(&mut theirs));
    }

    /// Like [`Bench::compare`], for work that times only a part of itself and returns milliseconds.
    pub fn compare_timed(
        &mut self,
        what: &str,
        goal: Option<f64>,
        rounds: usize,
        mut ours: impl FnMut() -> f64,
        peer: &str,
        mut theirs: impl FnMut() -> f64,
    ) {
        let (ours, theirs): (Vec<f64>, Vec<f64>) = (0..=rounds).map(|_| (ours(), theirs())).skip(1).unzip();
        self.record(what, "ms", percentile(ours, 50), Some((peer, percentile(theirs, 50))), goal);
    }

    /// Times work that has nothing to be compared with.
    pub fn time(&mut self, what: &str, rounds: usize, mut ours: impl FnMut()) {
        self.record(what, "ms", percentile((0..=rounds).map(|_| timed(&mut ours)).skip(1).collect(), 50), None, None);
    }

    pub fn record(&mut self, what: &str, unit: &str, ours: f64, against: Option<(&str, f64)>, goal: Option<f64>) {
        let against = against.map(|(peer, theirs)| (peer.to_owned(), theirs));
        let row = Row { what: what.to_owned(), unit: unit.to_owned(), ours, against, goal };
        let comparison =
            row.against.as_ref().map(|(peer, theirs)| format!("; {peer} {theirs:.3}: {:.2}x", row.result()));
        let verdict = goal.map(|goal| format!(" (goal {goal}: {})", if row.meets_goal() { "met" } else { "MISSED" }));
        println!("  {what}: {ours:.3} {unit}{}{}", comparison.unwrap_or_default(), verdict.unwrap_or_default());
        self.rows.push(row);
        std::fs::create_dir_all(results_folder()).unwrap();
        std::fs::write(results_folder().join(format!("{}.json", self.part)), serde_json::to_vec(&self.rows).unwrap())
            .unwrap();
    }
}

/// How long `work` takes, in milliseconds.
pub fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    let result = work();
    let elapsed = started.elapsed();
    drop(result);
    elapsed.as_secs_f64() * 1000.0
}

pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent / 100).min(samples.len() - 1)]
}

/// Milliseconds from spawning a server to its tool list.
pub fn start_time(command: &mut Command) -> f64 {
    timed(|| {
        let mut client = Client::start(command.stderr(Stdio::null()));
        assert!(!client.tools().is_empty());
        client
    })
}

/// What a journaled change is compared with, under the name [`BARE_WRITE`].
pub fn bare_write(folder: &Path, content: &str) {
    let mut file = std::fs::File::create(folder.join("bare.tmp")).unwrap();
    file.write_all(content.as_bytes()).and_then(|()| file.sync_all()).unwrap();
    std::fs::rename(folder.join("bare.tmp"), folder.join("bare.txt")).unwrap();
}

/// Runs a native tool to its end, and returns what it printed.
pub fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
