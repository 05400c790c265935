//! One line of the audit log: whether it passes the filters, and how it is shown.

use std::borrow::Cow;

use jiff::Timestamp;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolrack_shared::text;

use super::Args;
use crate::{servers, terminal};

/// What is shown of an [`toolrack_shared::audit::Entry`]. It borrows, because a week's log can be a gigabyte.
#[derive(Deserialize)]
pub struct Line<'a> {
    time: Timestamp,
    server: &'a str,
    role: Option<Cow<'a, str>>,
    client: Option<Cow<'a, str>>,
    #[serde(borrow)]
    tool: Cow<'a, str>,
    arguments: &'a RawValue,
    status: &'a str,
    code: Option<&'a str>,
    duration_ms: f64,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    change_id: Value,
}

impl Line<'_> {
    pub fn shown(&self) -> String {
        let Line { server, tool, status, duration_ms, .. } = self;
        let (time, arguments) = (terminal::local_time(self.time), text::clip(self.arguments.get(), 200));
        let code = self.code.map(|code| format!(" ({code})")).unwrap_or_default();
        let mut shown = format!("{time}  {server} {tool}  {status}{code}  {duration_ms:.0} ms  {arguments}");
        let change = self.metadata.change_id.as_str();
        for (label, value) in
            [("  change ", change), ("  by ", self.client.as_deref()), ("  as ", self.role.as_deref())]
        {
            shown.extend(value.into_iter().flat_map(|value| [label, value]));
        }
        text::one_line(&shown).into_owned()
    }
}

pub struct Filter<'a> {
    /// The server, tool, status, role and client.
    wanted: [Option<&'a str>; 5],
    /// The same as JSON. Searching for them rules out most lines without parsing.
    needles: Vec<Finder<'static>>,
    since: Option<Timestamp>,
}

impl<'a> Filter<'a> {
    pub fn new(args: &'a Args) -> Filter<'a> {
        let [server, tool, status, role, client] =
            [&args.server, &args.tool, &args.status, &args.role, &args.client].map(Option::as_deref);
        let wanted = [server.map(servers::short_name), tool, status, role, client];
        let needles = wanted.iter().flatten().map(|value| Finder::new(&json!(value).to_string()).into_owned());
        Filter { wanted, needles: needles.collect(), since: args.since }
    }

    /// Those of `lines` that might pass. The others are not even told apart.
    pub fn candidates<'b>(&self, mut lines: &'b [u8]) -> Vec<&'b [u8]> {
        let mut found = Vec::new();
        while let Some(hit) = self.needles.first().map_or(Some(0), |needle| needle.find(lines))
            && let Some(rest) = memchr(b'\n', &lines[hit..])
        {
            let start = memrchr(b'\n', &lines[..hit]).map_or(0, |end| end + 1);
            found.push(&lines[start..=hit + rest]);
            lines = &lines[hit + rest + 1..];
        }
        found
    }

    /// `bytes` as a line, if it is one and passes.
    pub fn pass<'b>(&self, bytes: &'b [u8]) -> Option<Line<'b>> {
        if self.needles.iter().any(|needle| needle.find(bytes).is_none()) {
            return None;
        }
        let line: Line = serde_json::from_str(str::from_utf8(bytes).ok()?).ok()?;
        let found =
            [Some(line.server), Some(&*line.tool), Some(line.status), line.role.as_deref(), line.client.as_deref()];
        let is_match = self.wanted.iter().zip(found).all(|(wanted, found)| wanted.is_none() || *wanted == found);
        (is_match && Some(line.time) >= self.since).then_some(line)
    }
}
