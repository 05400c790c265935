//! One file of a vault: its text, and what is parsed from it when first asked for.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use toolrack_shared::markdown::{self, Properties, Tag};
use toolrack_shared::sandbox::{Stat, slashed};
use toolrack_shared::{Code, Context, Error, Place, Result, text};

use super::names;
use crate::syntax::canvas::Canvas;
use crate::syntax::links::{self, Link};
use crate::syntax::outline::Outline;
use crate::syntax::{Format, has_bare_returns, passages};

const MAX_NOTE_BYTES: u64 = 16 << 20;
/// The coarsest file times in use (FAT's): a write this soon after another may leave them alone.
const CLOCK_STEP: Duration = Duration::from_secs(2);

pub struct File {
    pub place: Place,
    /// From the vault's root, with `/`.
    pub path: String,
    pub format: Format,
    /// A canvas's is its Markdown view; an attachment has none.
    pub text: String,
    /// Why the text could not be read.
    pub problem: Option<String>,
    /// Tells this reading of the file from every other.
    pub(super) serial: u64,
    /// [`names::key`] of its path.
    pub(super) key: u64,
    stat: Option<Stat>,
    is_settled: bool,
    properties: OnceLock<Properties>,
    tags: OnceLock<Vec<Tag>>,
    links: OnceLock<Vec<Link>>,
    link_keys: OnceLock<Vec<u64>>,
    outline: OnceLock<Outline>,
}

pub(super) fn path_from(root: &Place, place: &Place) -> String {
    let is_own_root = place.root().path().as_os_str() == root.path().as_os_str();
    slashed(if is_own_root { place.relative() } else { place.path().trim_prefix(root.path()) }).into_owned()
}

impl File {
    /// `None` if it is gone, or if the policy hides it.
    pub(super) fn load(ctx: &Context, root: &Place, place: Place) -> Option<File> {
        static READINGS: AtomicU64 = AtomicU64::new(0);
        let path = path_from(root, &place);
        let format = Format::of(&path);
        let (text, stat, problem) = match (format != Format::Attachment).then(|| read(ctx, &place, format)) {
            Some(Ok((text, stat))) => (text, Some(stat), None),
            Some(Err(error)) if error.is_denial() || error.code() == Code::NOT_FOUND => return None,
            Some(Err(error)) => (String::new(), None, Some(error.detail().to_owned())),
            None => Default::default(),
        };
        Some(File {
            key: names::key(&path),
            place,
            path,
            format,
            text,
            problem,
            serial: READINGS.fetch_add(1, Ordering::Relaxed),
            stat,
            is_settled: stat.is_some_and(|stat| stat.modified < SystemTime::now() - CLOCK_STEP),
            properties: OnceLock::new(),
            tags: OnceLock::new(),
            links: OnceLock::new(),
            link_keys: OnceLock::new(),
            outline: OnceLock::new(),
        })
    }

    /// Whether it is certain, without reading it, that the file has not changed.
    pub(super) fn is_current(&self) -> bool {
        self.format == Format::Attachment || self.is_settled && self.place.stat().ok().flatten() == self.stat
    }

    pub fn stat(&self) -> Option<Stat> {
        self.stat.or_else(|| self.place.stat().ok()?)
    }

    pub fn name(&self) -> &str {
        names::last(&self.path)
    }

    /// The name without its extension.
    pub fn title(&self) -> &str {
        names::title(&self.path)
    }

    /// The text of a note or a canvas: what search looks in.
    pub fn markdown(&self) -> &str {
        if self.format == Format::Base { "" } else { &self.text }
    }

    /// Where its text is a base's YAML: all of a `.base` file, or a note's `base` code blocks.
    pub fn bases(&self) -> Vec<Range<usize>> {
        match self.format {
            Format::Base => std::iter::once(0..self.text.len()).collect(),
            _ => passages::embedded_bases(&self.text),
        }
    }

    pub fn properties(&self) -> &Properties {
        self.properties.get_or_init(|| Properties::of(self.markdown()).unwrap_or_default())
    }

    /// Every use of a tag, those in the properties first.
    pub fn tags(&self) -> &[Tag] {
        self.tags.get_or_init(|| {
            let mut tags = markdown::property_tags(self.markdown(), self.properties());
            tags.extend(markdown::inline_tags(self.markdown(), self.properties().body_start));
            tags
        })
    }

    pub fn links(&self) -> &[Link] {
        self.links.get_or_init(|| {
            links::in_file(if self.format == Format::Base { Format::Base } else { Format::Note }, &self.text)
        })
    }

    /// The links that could lead to a file whose [`names::key`] is wanted.
    pub fn links_by_key(&self, is_wanted: impl Fn(u64) -> bool) -> impl Iterator<Item = &Link> {
        let keys = self.link_keys.get_or_init(|| self.links().iter().map(|link| names::key(&link.target)).collect());
        keys.iter().zip(self.links()).filter(move |(key, _)| is_wanted(**key)).map(|(_, link)| link)
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(self.markdown()))
    }
}

fn read(ctx: &Context, place: &Place, format: Format) -> Result<(String, Stat)> {
    let (bytes, stat) = read_bytes(ctx, place)?;
    Ok((text_of(place, format, &bytes)?, stat))
}

/// The whole of a file that is small enough to be a note.
pub fn read_bytes(ctx: &Context, place: &Place) -> Result<(Vec<u8>, Stat)> {
    let mut bytes = Vec::new();
    let (_, stat) = ctx.sandbox.read_head(place, MAX_NOTE_BYTES, &mut bytes)?;
    if stat.len > MAX_NOTE_BYTES {
        let detail =
            format!("{place} has {}, and the limit for a note is {}", text::size(stat.len), text::size(MAX_NOTE_BYTES));
        return Err(Error::new(Code::TOO_LARGE, detail, "read it with the file server, or ask the user to split it"));
    }
    Ok((bytes, stat))
}

/// The text that the model is shown for a file's `bytes`.
pub fn text_of(place: &Place, format: Format, bytes: &[u8]) -> Result<String> {
    if text::is_binary(bytes) {
        let detail = format!("{place} is binary, or UTF-16 with no byte order mark");
        return Err(Error::new(Code::NOT_TEXT, detail, "only text can be read here; the file server shows images"));
    }
    let text = text::decode(bytes).into_owned();
    match format {
        Format::Canvas => Canvas::parse(&text).map(|canvas| canvas.to_markdown()).map_err(|problem| {
            Error::new(Code::NOT_TEXT, format!("{place} is not a valid canvas ({problem})"), "read it with raw=true")
        }),
        _ if has_bare_returns(&text) => Ok(text.replace('\r', "\n")),
        _ => Ok(text),
    }
}
