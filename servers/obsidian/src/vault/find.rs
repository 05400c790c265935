//! From what a caller typed, a path or a link name, to a place in a vault.

use std::sync::Arc;

use toolrack_shared::sandbox::Kind;
use toolrack_shared::{Access, Code, Context, Error, Place, Result, text};

use super::file::path_from;
use super::{App, Vault, Vaults, names};
use crate::syntax::Format;

/// An existing file, and the `#heading` or `#^block` that was named with it.
pub struct Target {
    pub place: Place,
    pub subpath: Option<String>,
}

/// The innermost root that holds `place`.
pub fn root_of(ctx: &Context, place: &Place) -> Place {
    let holders = ctx.sandbox.roots().filter(|root| place.path().starts_with(root.path()));
    holders.max_by_key(|root| root.path().as_os_str().len()).unwrap_or_else(|| place.root_place())
}

/// Whether the app would not show what is at this path from a vault's root.
pub fn is_hidden(path: &str) -> bool {
    path.starts_with('.') || path.contains("/.")
}

impl Vaults {
    /// The file that `note` names. A name that several files have is refused, never guessed.
    pub fn find(&self, ctx: &Context, note: &str) -> Result<Target> {
        let note = unbracketed(note)?;
        if let Some((name, subpath)) = note.split_once('#').filter(|(name, _)| !name.is_empty()) {
            return Ok(match self.usable_file(ctx, note)? {
                Some(place) => Target { place, subpath: None },
                None => Target { place: self.find_file(ctx, name)?, subpath: Some(subpath.to_owned()) },
            });
        }
        Ok(Target { place: self.find_file(ctx, note)?, subpath: None })
    }

    /// The file that `note` names, where naming only a part of it would be a mistake.
    pub fn find_whole(&self, ctx: &Context, note: &str) -> Result<Place> {
        match self.find(ctx, note)? {
            Target { place, subpath: None } => Ok(place),
            Target { place, .. } => Err(Error::invalid(
                format!("`{note}` names a part of {place}, and this works on whole files"),
                "leave out the `#` and what follows",
            )),
        }
    }

    /// The file or folder that is to be moved or deleted. A trailing `/` means the folder.
    pub fn find_entry(&self, ctx: &Context, note: &str) -> Result<Place> {
        let entry = ctx.sandbox.resolve_entry(unbracketed(note)?, Access::List).ok();
        let place = match entry.and_then(|entry| Some((entry.stat().ok()??.kind, entry))) {
            Some((Kind::Folder, folder)) if !note.ends_with('/') => match self.find_whole(ctx, note) {
                Err(error) if error.code() != Code::AMBIGUOUS => folder,
                _ => {
                    let suggestion = format!("pass `{folder}/` for the folder, or the note's path with `.md`");
                    return Err(Error::new(
                        Code::AMBIGUOUS,
                        format!("`{note}` names both a folder and a note"),
                        suggestion,
                    ));
                }
            },
            Some((_, entry)) => entry,
            None => match ctx.sandbox.resolve_entry(format!("{note}.md"), Access::List) {
                Ok(link) if link.stat()?.is_some_and(|stat| stat.kind == Kind::Link) => link,
                _ => self.find_whole(ctx, note)?,
            },
        };
        let path = path_from(&root_of(ctx, &place), &place);
        if is_hidden(path.trim_prefix(".trash/")) { Err(not_in_vault(&place)) } else { Ok(place) }
    }

    /// Where to write `note`: the note of that link name if there is one, else a path.
    pub fn find_or_place(&self, ctx: &Context, note: &str) -> Result<Place> {
        let note = unbracketed(note)?;
        if note.ends_with('/') {
            return Err(Error::invalid(format!("`{note}` names a folder"), "add the note's name"));
        }
        if Format::of(note) != Format::Attachment {
            return writable(ctx, &ctx.sandbox.first_root()?, note);
        }
        let (root, name) = (ctx.sandbox.first_root()?, format!("{note}.md"));
        if note.contains(std::path::is_separator) || note.starts_with('.') {
            return writable(ctx, &root, &name);
        }
        match self.usable_file(ctx, &name)? {
            Some(place) => Ok(place),
            None => writable(ctx, &root.child(App::of(ctx, &root)?.new_note_folder()), &name),
        }
    }

    fn find_file(&self, ctx: &Context, name: &str) -> Result<Place> {
        match self.file_named(ctx, name)? {
            Some(place) => Ok(place),
            None => Err(no_such_note(&self.named(ctx, None)?, name)),
        }
    }

    /// For a name that may mean something else: only one that several files have is an error.
    fn usable_file(&self, ctx: &Context, name: &str) -> Result<Option<Place>> {
        self.file_named(ctx, name).or_else(|error| if error.code() == Code::AMBIGUOUS { Err(error) } else { Ok(None) })
    }

    fn file_named(&self, ctx: &Context, name: &str) -> Result<Option<Place>> {
        // A bare name may be refused as a path at the root, and still be the link name of a note.
        let mut refusal = None;
        let with_extension = (Format::of(name) != Format::Note).then(|| format!("{name}.md"));
        for path in std::iter::once(name).chain(with_extension.as_deref()) {
            match ctx.sandbox.resolve(path, Access::Read).and_then(|place| Ok((place.stat()?, place))) {
                Ok((Some(stat), place)) if stat.kind != Kind::Folder => return Ok(Some(place)),
                Ok(_) => refusal.take_if(|refusal: &mut Error| refusal.code() == Code::ROLE_DENIED),
                Err(error) => refusal.replace(error),
            };
        }
        let vaults = self.named(ctx, None)?;
        let mut found: Vec<&Place> = Vec::new();
        for vault in &vaults {
            found.extend(vault.ending_with(name.trim_start_matches("./")).map(|file| &file.place));
        }
        found.sort_by_key(|place| place.path());
        found.dedup();
        match (&found[..], refusal) {
            ([place], _) => Ok(Some((*place).clone())),
            ([], refusal) => refusal.map_or(Ok(None), Err),
            (several, _) => {
                let detail = format!("`{name}` names {} files: {}", several.len(), text::some_of(several, 20));
                Err(Error::new(Code::AMBIGUOUS, detail, "pass the full path"))
            }
        }
    }
}

/// Suggests the note that has `name` as an alias, or else the nearest title.
fn no_such_note(vaults: &[Arc<Vault>], name: &str) -> Error {
    let files = || vaults.iter().flat_map(|vault| &vault.files);
    let wanted = names::fold(names::last(name).trim_end_matches(".md"));
    let by_alias = files().find(|file| {
        let aliases = file.properties().get("aliases").map(|entry| entry.value.items()).unwrap_or_default();
        aliases.iter().filter_map(|alias| alias.text()).any(|alias| names::fold(alias) == wanted)
    });
    let near = by_alias.or_else(|| {
        let title = text::nearest(&wanted, files().map(|file| file.title()))?;
        files().find(|file| file.title() == title)
    });
    let suggestion =
        near.map_or("look for it with obsidian_search".to_owned(), |near| format!("did you mean \"{}\"?", near.place));
    Error::new(Code::NOT_FOUND, format!("there is no note `{}`", text::clip(name, 300)), suggestion)
}

/// The place for a new or changed file at `path` from `folder`, if the app would show it.
fn writable(ctx: &Context, folder: &Place, path: &str) -> Result<Place> {
    shown(ctx, ctx.sandbox.resolve_from(folder, path, Access::Write)?)
}

/// `place`, unless the app would not show it.
pub fn shown(ctx: &Context, place: Place) -> Result<Place> {
    if is_hidden(&path_from(&root_of(ctx, &place), &place)) { Err(not_in_vault(&place)) } else { Ok(place) }
}

fn not_in_vault(place: &Place) -> Error {
    let detail = format!("{place} is not part of the vault: the app hides names that start with a dot");
    Error::new(Code::denied("not_in_vault"), detail, "use another name; settings are changed in the app")
}

/// `[[Note|text]]` is `Note`.
pub fn unbracketed(note: &str) -> Result<&str> {
    let inside = note.trim().trim_start_matches('!').strip_circumfix("[[", "]]");
    let name = inside.and_then(|inside| inside.split('|').next()).unwrap_or(note);
    if name.trim().is_empty() {
        Err(Error::invalid("the note's name is empty", "pass a path or a link name"))
    } else {
        Ok(name)
    }
}
