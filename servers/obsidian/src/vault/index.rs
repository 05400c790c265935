//! Keeps a [`Vault`] in step with its folder: only what the watcher names is looked at again.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use toolrack_shared::sandbox::{Entry, Kind};
use toolrack_shared::watch::{Changes, Watcher};
use toolrack_shared::{Access, Code, Context, Place, Result};

use super::file::{File, path_from};
use super::{Vault, is_hidden, names};
use crate::syntax::Format;

pub(super) struct Index {
    root: Place,
    watcher: Watcher,
    vault: Option<Arc<Vault>>,
    /// Set while changes have been taken from the watcher and not yet applied.
    is_behind: bool,
    /// By path: what is protected and could hold links, and (with the reason) what could not be listed.
    unread: BTreeMap<String, Option<String>>,
}

impl Index {
    pub fn new(ctx: &Context, root: Place) -> Index {
        Index { root, watcher: Watcher::new(&ctx.home), vault: None, is_behind: true, unread: BTreeMap::new() }
    }

    pub fn refreshed(&mut self, ctx: &Context) -> Result<Arc<Vault>> {
        let changes = if self.is_behind { Changes::Everything } else { self.watcher.changes() };
        let tops: Vec<Place> = match changes {
            Changes::Everything => vec![self.root.clone()],
            Changes::Paths(paths) => {
                let mut tops: Vec<&Path> =
                    paths.iter().filter_map(|path| path.strip_prefix(self.root.path()).ok()).collect();
                // A folder stands for all that is beneath it.
                tops.dedup_by(|inner, outer| inner.starts_with(outer));
                tops.into_iter()
                    .map(|top| self.root.child(top))
                    .filter(|top| !is_hidden(&path_from(&self.root, top)))
                    .collect()
            }
        };
        if let Some(vault) = self.vault.as_ref().filter(|_| tops.is_empty()) {
            return Ok(Arc::clone(vault));
        }
        self.is_behind = true;
        let vault = Arc::new(self.rescanned(ctx, &tops)?);
        (self.vault, self.is_behind) = (Some(Arc::clone(&vault)), false);
        Ok(vault)
    }

    fn rescanned(&mut self, ctx: &Context, tops: &[Place]) -> Result<Vault> {
        let stale: HashSet<String> = tops.iter().map(|top| path_from(&self.root, top)).collect();
        let is_all_stale = stale.contains("");
        let is_stale = |path: &str| is_all_stale || names::lineage(path).any(|top| stale.contains(top));
        self.unread.retain(|path, _| !is_stale(path));
        let mut places = Vec::new();
        for top in tops {
            places.extend(self.files_at(ctx, top)?);
        }
        let old = self.vault.as_deref();
        let load = |place: Place| {
            let known = old.and_then(|old| Some(&old.files[old.number_of(&place)?]));
            match known.filter(|known| !stale.contains(&known.path) && known.is_current()) {
                Some(known) => Some(Arc::clone(known)),
                None => ctx.advance().ok().and_then(|()| File::load(ctx, &self.root, place)).map(Arc::new),
            }
        };
        let mut files: Vec<Arc<File>> = places.into_par_iter().filter_map(load).collect();
        ctx.checkpoint()?;
        if let Some(old) = old {
            let mut is_kept = vec![true; old.files.len()];
            stale.iter().flat_map(|top| old.within_path(top)).for_each(|number| is_kept[number] = false);
            files.extend(
                old.files.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(file, _)| Arc::clone(file)),
            );
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let has_same_paths =
            |old: &&Vault| old.files.iter().map(|file| &file.path).eq(files.iter().map(|file| &file.path));
        let file_problems = files.iter().filter_map(|file| file.problem.as_ref());
        Ok(Vault {
            root: self.root.clone(),
            has_hidden_notes: ctx.sandbox.role().is_some() || self.unread.values().any(Option::is_none),
            problems: file_problems.chain(self.unread.values().flatten()).cloned().collect(),
            names: old.filter(has_same_paths).map(|old| Arc::clone(&old.names)).unwrap_or_default(),
            keys: OnceLock::new(),
            backlinks: OnceLock::new(),
            vocabulary: old.map(|old| old.vocabulary.clone()).unwrap_or_default(),
            catalogue: Mutex::default(),
            files,
        })
    }

    /// The files at or beneath `top` that the policy shows. Their folders are watched from now on.
    fn files_at(&mut self, ctx: &Context, top: &Place) -> Result<Vec<Place>> {
        let Some(stat) = top.stat().ok().flatten() else { return Ok(Vec::new()) };
        let is_protected = ctx.sandbox.protection(top).is_some();
        let entries = match stat.kind {
            Kind::Folder if ctx.sandbox.permits(top, Access::List) => self.walk(ctx, top)?,
            Kind::File if !is_protected && !ctx.sandbox.permits(top, Access::Read) => Vec::new(),
            kind => vec![Entry { place: top.clone(), kind, is_protected }],
        };
        let (protected, open): (Vec<Entry>, Vec<Entry>) = entries.into_iter().partition(|entry| entry.is_protected);
        for entry in protected {
            let path = path_from(&self.root, &entry.place);
            if entry.kind == Kind::Folder || Format::of(&path) != Format::Attachment {
                self.unread.insert(path, None);
            }
        }
        Ok(open.into_iter().filter(|entry| entry.kind == Kind::File).map(|entry| entry.place).collect())
    }

    fn walk(&mut self, ctx: &Context, top: &Place) -> Result<Vec<Entry>> {
        if *top == self.root {
            self.watcher.watch(top.path())
        } else {
            self.watcher.enter(top.path())
        }
        // The app shows no name that starts with a dot, and pays no heed to .gitignore.
        let is_shown = |entry: &Entry| !entry.place.name().starts_with('.');
        let enter = |folder: &Entry| {
            if is_shown(folder) {
                self.watcher.enter(folder.place.path());
            }
            is_shown(folder)
        };
        let is_cancelled = || ctx.is_cancelled();
        let walk = ctx.sandbox.walk().include_ignored(true).keep(&is_shown).enter(&enter).stop_when(&is_cancelled);
        let (entries, failures) = match walk.run(top) {
            Ok(listing) => (listing.entries, listing.failures),
            Err(error) if *top == self.root || error.code() == Code::CANCELLED => return Err(error),
            Err(error) => (Vec::new(), vec![error]),
        };
        let lasting: Vec<&str> =
            failures.iter().filter(|error| error.code() != Code::NOT_FOUND).map(|error| error.detail()).collect();
        if !lasting.is_empty() {
            self.unread.insert(path_from(&self.root, top), Some(lasting.join("; ")));
        }
        Ok(entries)
    }
}
