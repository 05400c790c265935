//! Applies changes within one transaction.

use std::collections::BTreeMap;

use rusqlite::{Connection, Params, Row, ToSql, params, params_from_iter};
use toolrack_shared::Error;

use super::read::{self, rows};
use super::{Attempt, postings_key, sketch};
use crate::keywords::Counts;
use crate::store::postings::{BLOCK, posting};
use crate::store::{Change, DocumentId, Entry, Model, PassageId, mismatch};

/// Starting a statement costs more than writing a short list, and Chinese text has a great many.
const LISTS_AT_ONCE: usize = 64;

pub struct Writer<'a> {
    db: &'a Connection,
    /// The revision that this write makes, if it changes a document or a source.
    revision: i64,
    version: i64,
    next_passage: PassageId,
    model: Option<Model>,
    added_documents: i64,
    is_revised: bool,
    has_changed_sources: bool,
    /// The blocks touched, and how many passages each has lost.
    blocks: BTreeMap<i64, i64>,
    /// Postings that are not in their lists yet, with those lists' keys.
    postings: Vec<(i64, [u8; 2])>,
}

impl<'a> Writer<'a> {
    pub fn begin(db: &'a Connection) -> Attempt<Writer<'a>> {
        let mut state = db.prepare_cached("SELECT revision + 1, writes + 1, next_passage FROM workspace")?;
        let (revision, version, next_passage): (_, _, PassageId) = state.query_row([], |row| row.try_into())?;
        Ok(Writer {
            db,
            revision,
            version,
            next_passage,
            model: read::model(db)?,
            added_documents: 0,
            is_revised: false,
            has_changed_sources: false,
            blocks: BTreeMap::new(),
            postings: Vec::new(),
        })
    }

    fn run(&self, sql: &str, params: impl Params) -> Attempt<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    pub fn apply(&mut self, change: &Change, terms: &[Counts]) -> Attempt<()> {
        self.has_changed_sources |= matches!(change, Change::PutSource(_) | Change::RemoveSource(_));
        self.is_revised |= self.has_changed_sources || matches!(change, Change::Put(_) | Change::Remove(_));
        match change {
            Change::Model(offered) => {
                let stored = self.model.get_or_insert_with(|| offered.clone());
                if stored.identity != offered.identity {
                    return Err(mismatch(stored, offered).into());
                }
            }
            Change::ForgetVectors => {
                self.model = None;
                self.db.execute_batch("DELETE FROM vectors; UPDATE slots SET sketch = NULL")?;
                self.run("UPDATE blocks SET version = ?", [self.version])?;
            }
            Change::Put(entry) => self.put(entry, terms)?,
            Change::Remove(id) => self.remove(*id)?,
            Change::Embed(passage, vector) => self.embed(*passage, vector)?,
            Change::PutSource(source) => {
                let row = params![source.origin, source.path, source.knowledge_id, serde_json::to_string(source)?];
                self.run("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?)", row)?;
            }
            Change::RemoveSource(source) => {
                let key = params![source.origin, source.path, source.knowledge_id];
                self.run("DELETE FROM sources WHERE origin = ? AND path = ? AND knowledge_id = ?", key)?;
            }
        }
        Ok(())
    }

    fn put(&mut self, Entry { document, passages }: &Entry, terms: &[Counts]) -> Attempt<()> {
        self.remove(document.id)?;
        let first = self.next_passage;
        self.next_passage += passages.len() as i64;
        self.added_documents += 1;
        let row = params![document.id.0, self.revision, first, self.next_passage, serde_json::to_string(document)?];
        self.run("INSERT INTO documents VALUES (?, ?, ?, ?, ?)", row)?;
        for ((passage, counts), id) in passages.iter().zip(terms).zip(first..) {
            let digest = passage.digest(document);
            let row = params![id, document.id.0, digest, passage.heading, passage.place, passage.text];
            self.run("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", row)?;
            self.run("INSERT INTO slots VALUES (?, ?, ?, NULL)", params![id, document.id.0, counts.length])?;
            if let Some(vector) = &passage.vector {
                self.embed(id, vector)?;
            }
            if id % BLOCK == 0 {
                self.file_postings()?;
            }
            self.blocks.entry(id / BLOCK).or_default();
            let entries =
                counts.terms.iter().map(|&(term, count)| (postings_key(id / BLOCK, term), posting(id, count)));
            self.postings.extend(entries);
        }
        Ok(())
    }

    fn remove(&mut self, id: DocumentId) -> Attempt<()> {
        let range = |row: &Row| Ok([row.get::<_, i64>(0)?, row.get(1)?]);
        let Some(range) = rows(self.db, "SELECT first, past FROM documents WHERE id = ?", [id.0], range)?.pop() else {
            return Ok(());
        };
        self.run("DELETE FROM documents WHERE id = ?", [id.0])?;
        for table in ["passages", "slots", "vectors"] {
            self.run(&format!("DELETE FROM {table} WHERE id >= ? AND id < ?"), range)?;
        }
        for passage in range[0]..range[1] {
            *self.blocks.entry(passage / BLOCK).or_default() += 1;
        }
        self.added_documents -= 1;
        Ok(())
    }

    fn embed(&mut self, passage: PassageId, vector: &[f32]) -> Attempt<()> {
        if self.model.as_ref().is_none_or(|model| model.dimensions != vector.len()) {
            return Err(Error::internal("a vector does not fit the store's model").into());
        }
        let sql = "UPDATE slots SET sketch = ? WHERE id = ? AND sketch IS NULL";
        if self.run(sql, params![sketch::of(vector), passage])? > 0 {
            let bytes: Vec<u8> = vector.iter().flat_map(|number| number.to_le_bytes()).collect();
            self.run("INSERT INTO vectors VALUES (?, ?)", params![passage, bytes])?;
            self.blocks.entry(passage / BLOCK).or_default();
        }
        Ok(())
    }

    fn file_postings(&mut self) -> Attempt<()> {
        let mut postings = std::mem::take(&mut self.postings);
        postings.sort_unstable_by_key(|(key, _)| *key);
        let lists = postings.chunk_by(|a, b| a.0 == b.0);
        self.append(lists.map(|run| (run[0].0, run.iter().flat_map(|(_, posting)| *posting).collect())))
    }

    /// Adds each list to the end of the one that has its key, if any does.
    fn append(&self, mut lists: impl Iterator<Item = (i64, Vec<u8>)>) -> Attempt<()> {
        // OR FAIL spares each statement a journal of its own; a failure ends the whole transaction anyway.
        // `||` joins the bytes as they are, in a UTF-8 database.
        let statement = |rows: usize| {
            let sql = "ON CONFLICT DO UPDATE SET list = CAST(list || excluded.list AS BLOB)";
            self.db.prepare_cached(&format!(
                "INSERT OR FAIL INTO postings VALUES {} {sql}",
                vec!["(?, ?)"; rows].join(",")
            ))
        };
        loop {
            let batch: Vec<_> = lists.by_ref().take(LISTS_AT_ONCE).collect();
            if batch.len() < LISTS_AT_ONCE {
                let mut one = statement(1)?;
                return batch.into_iter().try_for_each(|list| Ok(one.execute(list).map(drop)?));
            }
            let values = batch.iter().flat_map(|(key, list)| [key as &dyn ToSql, list]);
            statement(LISTS_AT_ONCE)?.execute(params_from_iter(values))?;
        }
    }

    /// Takes removed passages out of a block's lists, once they outnumber the others.
    fn sweep(&self, block: i64, dead: i64) -> Attempt<()> {
        let sql = "SELECT count(*) FROM slots WHERE id >= ? AND id < ?";
        let live: i64 = self.db.query_row(sql, [block * BLOCK, (block + 1) * BLOCK], |row| row.get(0))?;
        let keys = [postings_key(block, 0), postings_key(block + 1, 0)];
        if live == 0 {
            self.run("DELETE FROM postings WHERE key >= ? AND key < ?", keys)?;
            self.run("DELETE FROM blocks WHERE id = ?", [block])?;
        } else if dead > live {
            let roster = read::roster(self.db, block, |_, _| {})?;
            let swept = |row: &Row| Ok((row.get::<_, i64>(0)?, roster.sweep(row.get_ref(1)?.as_blob()?)));
            let lists = rows(self.db, "SELECT key, list FROM postings WHERE key >= ? AND key < ?", keys, swept)?;
            self.run("DELETE FROM postings WHERE key >= ? AND key < ?", keys)?;
            self.append(lists.into_iter().filter(|(_, list)| !list.is_empty()))?;
            self.run("UPDATE blocks SET dead = 0 WHERE id = ?", [block])?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Attempt<()> {
        self.file_postings()?;
        for (&block, &lost) in &self.blocks {
            let sql = "INSERT INTO blocks VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET version = ?2, dead = dead + ?3 RETURNING dead";
            let dead = self.db.prepare_cached(sql)?.query_row([block, self.version, lost], |row| row.get(0))?;
            if lost > 0 {
                self.sweep(block, dead)?;
            }
        }
        let model = self.model.as_ref().map(serde_json::to_string).transpose()?;
        self.run(
            "UPDATE workspace SET revision = iif(?2, ?1, revision), sources_revision = iif(?3, ?1, sources_revision),
                 documents = documents + ?4, next_passage = ?5, writes = ?6, model = ?7",
            params![
                self.revision,
                self.is_revised,
                self.has_changed_sources,
                self.added_documents,
                self.next_passage,
                self.version,
                model
            ],
        )?;
        Ok(())
    }
}
