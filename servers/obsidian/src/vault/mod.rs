//! Each root as a vault: its files, indexed on first need and kept current.

mod catalogue;
mod file;
mod find;
mod index;
pub mod names;
mod settings;
pub mod vocabulary;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use catalogue::LatestVocabulary;
pub use catalogue::{Catalogue, Entry};
pub use file::{File, read_bytes, text_of};
pub use find::{Target, is_hidden, root_of, shown, unbracketed};
use index::Index;
use names::Names;
use rayon::prelude::*;
pub use settings::{App, DailyNotes, Templates, property_type};
use toolrack_shared::{Code, Context, Error, Place, Result, lock, text};

use crate::syntax::links::Link;

/// A role sees only its own files, so each has its own index of a root.
type Viewpoint = (Option<String>, PathBuf);

#[derive(Default)]
pub struct Vaults(Mutex<HashMap<Viewpoint, Arc<Mutex<Index>>>>);

impl Vaults {
    /// The vault that holds `place`, with every change made before this call.
    pub fn at(&self, ctx: &Context, place: &Place) -> Result<Arc<Vault>> {
        let root = root_of(ctx, place);
        let viewpoint = (ctx.sandbox.role().map(str::to_owned), root.path().to_owned());
        let index =
            Arc::clone(lock(&self.0).entry(viewpoint).or_insert_with(|| Arc::new(Mutex::new(Index::new(ctx, root)))));
        lock(&index).refreshed(ctx)
    }

    /// The vault that holds the file at `place`, and the file's number in it.
    pub fn indexed(&self, ctx: &Context, place: &Place) -> Result<(Arc<Vault>, usize)> {
        let vault = self.at(ctx, &shown(ctx, place.clone())?)?;
        // Where the file system ignores case, `place` may be spelled otherwise than its file.
        match vault.number_of(place).or_else(|| vault.names().resolve("", &format!("/{}", vault.path_of(place)))) {
            Some(number) => Ok((vault, number)),
            None => Err(ctx
                .sandbox
                .open(place)
                .err()
                .unwrap_or_else(|| Error::new(Code::NOT_FOUND, format!("{place} has just changed"), "call again"))),
        }
    }

    /// The vault called `name`, or all of them.
    pub fn named(&self, ctx: &Context, name: Option<&str>) -> Result<Vec<Arc<Vault>>> {
        let chosen = root_named(ctx, name)?;
        ctx.sandbox.roots().filter(|root| name.is_none() || *root == chosen).map(|root| self.at(ctx, &root)).collect()
    }
}

/// The root that has this name or path, or the first.
pub fn root_named(ctx: &Context, name: Option<&str>) -> Result<Place> {
    let Some(name) = name else { return ctx.sandbox.first_root() };
    let mut called =
        ctx.sandbox.roots().filter(|root| root.name() == name || root.path() == std::path::Path::new(name));
    called.next().filter(|_| called.next().is_none()).ok_or_else(|| {
        let paths = text::some_of(ctx.sandbox.roots().map(|root| root.path().display().to_string()), 10);
        Error::invalid(format!("`{name}` does not name one vault"), format!("the vaults are: {paths}"))
    })
}

/// A vault at one moment. It holds only what the policy lets the model read.
pub struct Vault {
    pub root: Place,
    /// By path. A file's position here is its number.
    pub files: Vec<Arc<File>>,
    /// Whether the policy hides notes, or may.
    has_hidden_notes: bool,
    /// Why some files could not be read, or folders listed.
    problems: Vec<String>,
    /// Shared with earlier moments, for as long as no file comes or goes.
    names: Arc<OnceLock<Names>>,
    /// Each file's key and number, in order. Far quicker to make than `names`.
    keys: OnceLock<Vec<(u64, usize)>>,
    backlinks: OnceLock<Vec<Vec<usize>>>,
    vocabulary: Arc<Mutex<LatestVocabulary>>,
    catalogue: Mutex<Option<Arc<Catalogue>>>,
}

impl Vault {
    pub fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::new(self.files.iter().map(|file| file.path.clone()).collect()))
    }

    /// [`Names::ending_with`], which for one name need not wait for all names to be indexed.
    fn ending_with(&self, path: &str) -> impl Iterator<Item = &File> {
        let keys = self.keys.get_or_init(|| {
            let mut keys: Vec<_> = self.files.iter().map(|file| file.key).zip(0..).collect();
            keys.sort_unstable();
            keys
        });
        let wanted = names::key(path);
        let alike = keys[keys.partition_point(|(key, _)| *key < wanted)..].iter().take_while(|(key, _)| *key == wanted);
        let alike: Vec<&File> = alike.map(|(_, number)| &*self.files[*number]).collect();
        let numbers = Names::new(alike.iter().map(|file| file.path.clone()).collect()).ending_with(path);
        numbers.into_iter().map(move |number| alike[number])
    }

    /// The number of the file at `place`.
    pub fn number_of(&self, place: &Place) -> Option<usize> {
        self.number_of_path(&self.path_of(place))
    }

    fn number_of_path(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|file| (*file.path).cmp(path)).ok()
    }

    /// The path of `place` from this vault's root.
    pub fn path_of(&self, place: &Place) -> String {
        file::path_from(&self.root, place)
    }

    /// The numbers of the files at or beneath `place`.
    pub fn within(&self, place: &Place) -> impl Iterator<Item = usize> {
        self.within_path(&self.path_of(place))
    }

    fn within_path(&self, top: &str) -> impl Iterator<Item = usize> + use<> {
        let from = |start: &str| self.files.partition_point(|file| *file.path < *start);
        // `0` is the character after `/`.
        let beneath =
            if top.is_empty() { 0..self.files.len() } else { from(&format!("{top}/"))..from(&format!("{top}0")) };
        self.number_of_path(top).into_iter().chain(beneath)
    }

    /// The numbers of the files that pass `test`, which runs in parallel.
    pub fn select(&self, test: impl Fn(usize, &File) -> bool + Sync) -> Vec<usize> {
        (0..self.files.len()).into_par_iter().filter(|number| test(*number, &self.files[*number])).collect()
    }

    /// Where a link written in the file `source` leads.
    pub fn resolve(&self, source: usize, target: &str) -> Option<usize> {
        self.names().resolve(&self.files[source].path, target)
    }

    /// Whether `link`, written in the file `source`, is a broken link to `name`.
    pub fn misses(&self, source: usize, link: &Link, name: &str) -> bool {
        names::spelling(&link.target) == names::spelling(name) && self.resolve(source, &link.target).is_none()
    }

    /// The files that have a broken link to `name`.
    pub fn missing(&self, name: &str) -> Vec<usize> {
        let key = names::key(name);
        self.select(|source, file| file.links_by_key(|other| other == key).any(|link| self.misses(source, link, name)))
    }

    /// For each file, the other files that link to it.
    pub fn backlinks(&self) -> &[Vec<usize>] {
        self.backlinks.get().unwrap_or_else(|| {
            // Not inside `get_or_init`: a waiting rayon thread could be handed work that asks again.
            self.names();
            let targets = |(source, file): (usize, &Arc<File>)| -> Vec<usize> {
                file.links().iter().filter_map(|link| self.resolve(source, &link.target)).collect()
            };
            let outgoing: Vec<Vec<usize>> = self.files.par_iter().enumerate().map(targets).collect();
            let mut incoming = vec![Vec::new(); self.files.len()];
            for (source, targets) in outgoing.into_iter().enumerate() {
                for target in targets {
                    if target != source && incoming[target].last() != Some(&source) {
                        incoming[target].push(source);
                    }
                }
            }
            self.backlinks.get_or_init(|| incoming)
        })
    }

    /// [`Vault::gaps`] for a change that is meant to reach every note.
    pub fn blind_spots(&self) -> String {
        self.gaps() + if self.has_hidden_notes { "[notes that the policy hides were not looked at]\n" } else { "" }
    }

    /// A line for an answer, if something could not be read.
    pub fn gaps(&self) -> String {
        if self.problems.is_empty() {
            String::new()
        } else {
            format!("[left out: {}]\n", text::clip(&text::some_of(&self.problems, 3), 600))
        }
    }
}
