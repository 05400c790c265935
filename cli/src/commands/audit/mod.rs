//! `toolrack audit`: reads, filters and follows the audit log.

mod line;
mod log;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use line::Filter;
use log::Log;
use toolrack_shared::home::Home;
use toolrack_shared::{Result, audit};

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  toolrack audit --status permission_denied --since 2h
  toolrack audit --server git --last 10
  toolrack audit --follow --json")]
pub struct Args {
    /// Only this server's calls
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only this tool's calls
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls that ended with this status
    #[arg(long, value_parser = ["success", "failed", "timeout", "permission_denied", "running"])]
    status: Option<String>,
    /// Only calls made in this role
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Only calls from this client, as the log names it after `by`
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// Only calls since a time: 90m, 2d, 2026-03-01, '2026-03-01 14:00'
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only the newest COUNT calls [default: all; with --follow, 10]
    #[arg(long, short = 'n', value_name = "COUNT", visible_alias = "limit")]
    last: Option<usize>,
    /// Keep showing calls as they are made
    #[arg(long, short)]
    follow: bool,
    /// Print the log's own lines
    #[arg(long)]
    json: bool,
}

fn moment(typed: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(typed.parse::<Span>().ok()?.abs()).ok();
    let local = || typed.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let zoned = || ago().or_else(local).map(|time| time.timestamp());
    typed.parse().ok().or_else(zoned).ok_or("use a span such as 2h, or a date such as 2026-03-01")
}

pub fn run(args: &Args) -> Result<ExitCode> {
    // The only failure is a reader that has had enough, as `head` does.
    let _ = show(args, &Home::find()?);
    Ok(ExitCode::SUCCESS)
}

fn show(args: &Args, home: &Home) -> io::Result<()> {
    let (filter, mut files) = (Filter::new(args), audit::files(home));
    let is_empty = files.is_empty();
    files.retain(|path| args.since.is_none_or(|since| was_written_since(path, since)));
    let mut logs: Vec<Log> = files.into_iter().filter_map(Log::open).collect();
    let count = match args.last.or(args.follow.then_some(10)) {
        None => print(logs.iter_mut().flatten(), &filter, args.json)?,
        Some(last) => print(last_lines(&mut logs, last, &filter), &filter, args.json)?,
    };
    if count == 0 {
        note!("{}", if is_empty { "No call has been made yet." } else { "No call matches." });
    }
    if !args.follow {
        return Ok(());
    }
    let mut newest = logs.pop();
    loop {
        std::thread::sleep(POLL);
        let successor = audit::files(home).pop().filter(|path| newest.as_mut().is_none_or(|log| log.is_over(path)));
        // What was added to the old file before the new one began is shown first.
        print(newest.iter_mut().flatten(), &filter, args.json)?;
        newest = successor.and_then(Log::open).or(newest);
    }
}

fn was_written_since(path: &Path, since: Timestamp) -> bool {
    let seconds = || Some(path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs());
    // Some file systems keep times only to two seconds.
    seconds().is_none_or(|modified| modified.cast_signed() + 2 >= since.as_second())
}

/// The last `count` lines that pass `filter`, oldest first. The newest log is left at its end.
fn last_lines(logs: &mut [Log], count: usize, filter: &Filter) -> impl Iterator<Item = Vec<u8>> + use<> {
    let mut newest_first = Vec::new();
    for log in logs.iter_mut().rev() {
        let tail = log.tail(count - newest_first.len(), filter);
        newest_first.extend(tail.into_iter().rev());
        if newest_first.len() == count {
            break;
        }
    }
    newest_first.into_iter().rev()
}

/// Prints the lines of `batches` that pass `filter`, and returns their number.
fn print(batches: impl Iterator<Item = Vec<u8>>, filter: &Filter, as_json: bool) -> io::Result<usize> {
    let (mut out, mut count) = (BufWriter::with_capacity(64 << 10, io::stdout().lock()), 0);
    for lines in batches {
        for bytes in filter.candidates(&lines) {
            match filter.pass(bytes) {
                None => continue,
                Some(_) if as_json => out.write_all(bytes)?,
                Some(line) => writeln!(out, "{}", line.shown())?,
            }
            count += 1;
        }
    }
    out.flush().map(|()| count)
}
