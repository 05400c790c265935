//! Goes on with, or gives up, an operation that has stopped.

use gix::ObjectId;
use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_shared::{Code, Error, Reply, Result};

use super::landing::Arrival;
use super::merge::outcome;
use super::{Work, hooks};
use crate::repo::command::checked;
use crate::repo::differences::Difference;
use crate::repo::operation::Operation;
use crate::repo::paths::{Paths, Pathspec};
use crate::repo::revisions::parse_id;
use crate::repo::status::Untracked;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Continue,
    Abort,
    Skip,
}

pub(super) fn resume(work: &mut Work, action: Action, message: Option<&str>) -> Result<Reply> {
    let (operation, head) = (work.operation()?, work.head()?.commit);
    let command = match (operation, action) {
        // A squash or a stash that met conflicts leaves no operation to name.
        (None, Action::Abort) if !work.unmerged()?.is_empty() => ["reset", "--merge"],
        (None, _) => {
            let detail = "no merge, rebase, cherry-pick or revert is in progress";
            return Err(Error::new(Code::NOT_FOUND, detail, "git_status shows how things stand"));
        }
        (Some(Operation::Mailbox), Action::Continue | Action::Skip) => {
            return Err(Error::invalid(
                "`git am` is in progress, and its patches cannot be checked",
                "ask the user to finish it",
            ));
        }
        (Some(Operation::Merge), Action::Skip) => {
            return Err(Error::invalid("a merge has no commit to skip", Operation::Merge.ways_on()));
        }
        (Some(operation), Action::Continue) => [operation.name(), "--continue"],
        (Some(operation), Action::Abort) => [operation.name(), "--abort"],
        (Some(operation), Action::Skip) => [operation.name(), "--skip"],
    };
    let name = operation.unwrap_or(Operation::Merge).name();
    if action == Action::Continue {
        work.refuse_conflicts(&format!("the {name} cannot go on yet"))?;
        work.check_conclusion(operation, head, &work.staged(head, &Paths::everything())?, false)?;
        work.land(&still_to_come(work)?, Arrival::Merge)?;
        work.approve(&events(operation))?;
        let output = match message.filter(|_| operation == Some(Operation::Merge)) {
            Some(message) => work.command().args(["commit", "--file=-"]).stdin(message).run(work.ctx)?,
            None => work.command().args(command).run(work.ctx)?,
        };
        return outcome(work, &output, name, head, &format!("Finished the {name}"));
    }
    let target = if action == Action::Abort { starting_point(work).or(head) } else { head };
    let staged = work.staged(target, &Paths::everything())?;
    // A rebase resets everything; the others leave alone what was changed only in the work tree.
    let is_only_staged = operation != Some(Operation::Rebase) && target == head;
    let paths = if is_only_staged { with_conflicts(work, &staged)? } else { Paths::everything() };
    let mut entries = work.status(&paths, Untracked::None)?;
    entries.extend(work.hidden_edits());
    entries.retain(|entry| {
        (operation == Some(Operation::Rebase) || entry.state[0] != b' ') && !work.is_nested(&entry.path)
    });
    let mut files: Vec<Difference> = staged.into_iter().map(Difference::reversed).collect();
    files.extend(entries.iter().filter(|entry| entry.state[0] == b' ').map(|entry| work.discarding(entry, false)));
    if action == Action::Skip {
        files.extend(still_to_come(work)?);
    }
    work.land(&files, if action == Action::Skip { Arrival::Merge } else { Arrival::Checkout })?;
    work.approve(&if action == Action::Skip { events(operation) } else { hooks::CHECKOUT.to_vec() })?;
    work.keep_staged(&entries)?;
    if let Some(tip) = head.filter(|tip| Some(*tip) != target && Some(*tip) != state_id(work, "rebase-merge/onto")) {
        work.keep(name, tip)?;
        work.note(format!("The commits made so far are kept: git_branch action=create start={tip} gets them back."));
    }
    let places = entries.iter().map(|entry| work.place(&entry.path)).collect::<Result<Vec<_>>>()?;
    let (output, change_id) = work.run_journaled(&places, work.command().args(command))?;
    if action == Action::Skip {
        return Ok(outcome(work, &output, name, head, &format!("Skipped that commit and finished the {name}"))?
            .change(change_id));
    }
    checked(output, &format!("git {name} --abort")).map_err(|error| work.with_notes(error))?;
    let at = work.head()?.commit.map(|id| work.headline(id)).transpose()?.unwrap_or_default();
    Ok(work.reply_with_head(format!("Aborted the {name}; HEAD is at {at}"))?.change(change_id))
}

/// At least `files` and those in conflict.
fn with_conflicts(work: &Work, files: &[Difference]) -> Result<Paths> {
    /// Every file is compared with each of them, which for more costs as much as a whole status.
    const MOST: usize = 64;
    let paths = files.iter().map(|file| file.path.clone()).chain(work.unmerged()?);
    let specs: Vec<_> = paths.map(|path| Pathspec { path, is_glob: false }).collect();
    Ok(if specs.len() > MOST { Paths::everything() } else { Paths(specs) })
}

fn events(operation: Option<Operation>) -> Vec<&'static str> {
    [hooks::COMMIT, if operation == Some(Operation::Rebase) { hooks::CHECKOUT } else { &[] }].concat()
}

fn state_id(work: &Work, name: &str) -> Option<ObjectId> {
    parse_id(work.state_file(name)?.trim()).ok()
}

fn starting_point(work: &Work) -> Option<ObjectId> {
    ["rebase-merge/orig-head", "rebase-apply/orig-head", "sequencer/head"].iter().find_map(|name| state_id(work, name))
}

/// What the remaining steps will write. A person may have started them, with nothing checked.
fn still_to_come(work: &Work) -> Result<Vec<Difference>> {
    let steps = ["rebase-merge/git-rebase-todo", "sequencer/todo"]
        .iter()
        .find_map(|name| work.state_file(name))
        .unwrap_or_default();
    let is_id = |word: &&str| word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let commits = steps
        .lines()
        .filter(|step| !step.starts_with('#'))
        .filter_map(|step| step.split(' ').skip(1).take(2).find(is_id));
    work.replaying(&commits.map(|id| work.commit(id)).collect::<Result<Vec<_>>>()?, steps.starts_with("revert"))
}
