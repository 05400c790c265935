//! obsidian beside turbovault, on a copy of the vault for each.
//!
//! `vault=DIR note=PATH words=A,B,C` uses a real vault in place of a generated one: `note` is one
//! that others link to, and `words` are searched for in turn. Further words and phrases are drawn from the notes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use toolrack_tests::bench::{BARE_WRITE, Bench, bare_write, output_of, percentile, start_time, timed};
use toolrack_tests::{Client, Scratch, Value, json};

const PEER: &str = "turbovault";
const NOTES: usize = 6000;
const DRAWN: usize = 200;

struct Input {
    note: String,
    words: Vec<String>,
    /// Kinds of query, each with many that are asked once.
    drawn: [(&'static str, Vec<String>); 3],
}

fn main() {
    let mut bench = Bench::new("obsidian");
    let (ours, theirs) = (Scratch::new(), Scratch::new());
    match bench.argument("vault") {
        Some(vault) => copy(Path::new(&vault), &ours.root),
        None => generate(&ours),
    }
    let words = bench.argument("words").unwrap_or("term3,term40 term90,term700,term2500".into());
    let input = Input {
        note: bench.argument("note").unwrap_or(path_of(20)),
        words: words.split(',').map(str::to_owned).collect(),
        drawn: draw(&ours),
    };
    if let Some(program) = bench.peer("rust-mcp-filesystem") {
        let theirs = || start_time(ours.command(&program).arg(&ours.root));
        let ours = || start_time(&mut ours.server("obsidian"));
        bench.compare_timed("Spawn to tool list", Some(1.25), 100, ours, "rust-mcp-filesystem", theirs);
    }
    if let Some(program) = bench.peer(PEER) {
        copy(&ours.root, &theirs.root);
        let mut peer = theirs.command(program);
        peer.arg("--vault").arg(&theirs.root).args(["--profile", "production"]).stderr(Stdio::null());
        beside_peer(&mut bench, &input, &mut ours.server("obsidian"), &mut peer);
    }
    alone(&mut bench, &input, &ours);
    changes(&mut bench, &ours);
}

/// The milliseconds that a call takes whose answer holds `proof`.
fn call(client: &mut Client, tool: &str, arguments: Value, proof: &str) -> f64 {
    let (answer, elapsed) = client.timed_call(tool, arguments);
    assert!(answer.result["isError"] != true && answer.text.contains(proof), "{tool}: {}", answer.text);
    elapsed
}

fn beside_peer(bench: &mut Bench, input: &Input, ours: &mut Command, theirs: &mut Command) {
    let first_search = |command: &mut Command, tool| {
        timed(|| {
            let mut client = Client::start(command);
            call(&mut client, tool, json!({"query": input.words[0]}), ".md");
            client
        })
    };
    let (our_first, their_first) = (|| first_search(ours, "obsidian_search"), || first_search(theirs, "search"));
    bench.compare_timed("Spawn to first search", Some(0.2), 5, our_first, PEER, their_first);

    let (mut ours, mut theirs) = (Client::start(ours), Client::start(theirs));
    for (kind, queries) in &input.drawn {
        let (mut our_queries, mut their_queries) = (queries.iter(), queries.iter());
        let our_call = || call(&mut ours, "obsidian_search", json!({"query": our_queries.next()}), ".md");
        // The peer leaves some words out of its index.
        let their_call = || call(&mut theirs, "search", json!({"query": their_queries.next()}), "");
        bench.compare_timed(&format!("Search {kind}, new each time"), Some(0.5), DRAWN, our_call, PEER, their_call);
    }
    let mut compare = |what: &str, goal, rounds, our: (&str, Value), their: (&str, Value), proof| {
        let (our_call, their_call) =
            (|| call(&mut ours, our.0, our.1.clone(), proof), || call(&mut theirs, their.0, their.1.clone(), proof));
        bench.compare_timed(what, goal, rounds, our_call, PEER, their_call);
    };
    for words in &input.words {
        let query = json!({"query": words});
        compare(
            &format!("Search `{words}`"),
            Some(0.5),
            50,
            ("obsidian_search", query.clone()),
            ("search", query),
            ".md",
        );
    }
    let (note, path) = (json!({"note": input.note}), json!({"path": input.note}));
    compare("Backlinks", Some(0.5), 50, ("obsidian_links", note.clone()), ("get_links", path.clone()), ".md");
    compare("Read a note", None, 200, ("obsidian_read", note), ("read_note", path), "");
    compare("List open tasks", None, 5, ("obsidian_tasks", json!({})), ("query_tasks", json!({})), ".md");
    bench.record("Peak memory", "MB", ours.memory_mb("VmHWM"), Some((PEER, theirs.memory_mb("VmHWM"))), Some(0.5));

    let (mut our_round, mut their_round) = (0, 0);
    let our_set = || {
        our_round += 1;
        call(
            &mut ours,
            "obsidian_set_property",
            json!({"note": input.note, "name": "round", "value": our_round}),
            "change_id",
        )
    };
    let their_set = || {
        their_round += 1;
        call(
            &mut theirs,
            "update_frontmatter",
            json!({"path": input.note, "frontmatter": {"round": their_round}}),
            "\"success\":true",
        )
    };
    bench.compare_timed("Set a property", None, 20, our_set, PEER, their_set);
}

fn alone(bench: &mut Bench, input: &Input, scratch: &Scratch) {
    let client = &mut scratch.start("obsidian");
    let word = &input.words[0];
    if let Some(program) = bench.peer("rg") {
        let cold = || _ = scratch.start("obsidian").call("obsidian_search", json!({"query": word})).ok();
        let native = || _ = output_of(scratch.command(&program).args(["-ic", word, "."]));
        bench.compare("Spawn, search and exit", None, 9, cold, "rg", native);
    }
    let second_search = |_| {
        let client = &mut scratch.start("obsidian");
        [0, 1].map(|_| call(client, "obsidian_search", json!({"query": word}), ".md"))[1]
    };
    let waited = percentile((0..5).map(second_search).collect(), 50);
    bench.record("A second search at once, before words are indexed", "ms", waited, None, None);
    scratch.write(
        "bench.base",
        "filters: file.ext == 'md'\nviews:\n  - {order: [file.tags], sort: [file.size], limit: 50}\n",
    );
    let calls = [
        ("Search by tag and line", "obsidian_search", json!({"query": format!("tag:t1 OR line:({word} a)")})),
        ("List tags", "obsidian_list", json!({"kind": "tags"})),
        ("Broken links", "obsidian_links", json!({"kind": "broken"})),
        ("A base over every note", "obsidian_base", json!({"path": "bench.base"})),
    ];
    for (what, tool, arguments) in calls {
        bench.time(what, 10, || _ = client.call(tool, arguments.clone()).ok());
    }
    bench.time("Search after an outside edit", 20, || {
        scratch.write("edited.md", word);
        client.call("obsidian_search", json!({"query": word})).ok();
    });
    bench.time("Move a linked note, and undo", 5, || {
        client.call_to_end("obsidian_move", json!({"note": input.note, "destination": "Moved/Elsewhere"})).ok();
        client.call_to_end("obsidian_undo", json!({})).ok();
    });
}

/// One new note of 4 KB after another, through every tool that changes it.
fn changes(bench: &mut Bench, scratch: &Scratch) {
    let (mut client, body) = (scratch.start("obsidian"), "一行笔记, and some English.\n".repeat(128));
    // Those with no goal look through the whole vault.
    let steps = |note: String| {
        [
            ("Create a 4 KB note", Some(4.0), "obsidian_write", json!({"note": note, "content": body})),
            ("Append to it", Some(4.0), "obsidian_edit", json!({"note": note, "operation": "append", "content": "a"})),
            ("Append to the daily note", Some(4.0), "obsidian_daily", json!({"append": "a line"})),
            ("Add a tag", Some(4.0), "obsidian_add_tag", json!({"note": note, "tag": "bench"})),
            ("Rename that tag", None, "obsidian_rename_tag", json!({"old": "bench", "new": "timed"})),
            ("Remove it", Some(4.0), "obsidian_remove_tag", json!({"note": note, "tag": "timed"})),
            ("Delete the note", None, "obsidian_delete", json!({"note": note})),
        ]
    };
    let mut times = steps(String::new()).map(|(what, goal, ..)| (what, goal, Vec::new(), Vec::new()));
    for round in 0..30 {
        for ((.., tool, arguments), (.., ours, bare)) in steps(format!("Bench {round}")).into_iter().zip(&mut times) {
            ours.push(call(&mut client, tool, arguments, "change_id"));
            bare.push(timed(|| bare_write(&scratch.base, &body)));
        }
    }
    for (what, goal, ours, bare) in times {
        bench.record(what, "ms", percentile(ours, 50), Some((BARE_WRITE, percentile(bare, 50))), goal);
    }
}

/// A word drawn from the running text is mostly a common one; drawn from the list of distinct words, a rare one.
fn draw(scratch: &Scratch) -> [(&'static str, Vec<String>); 3] {
    let is_note = |path: &str| path.ends_with(".md") && !path.starts_with('.') && !path.contains("/.");
    let notes = scratch.snapshot().into_iter().filter(|(path, _)| path.to_str().is_some_and(is_note));
    let text =
        notes.filter_map(|(_, bytes)| String::from_utf8(bytes?).ok()).collect::<Vec<_>>().join("\n").to_lowercase();
    let is_word = |word: &&str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let pieces: Vec<&str> = text.split(' ').collect();
    let words: Vec<&str> = pieces.iter().copied().filter(is_word).collect();
    let distinct = Vec::from_iter(BTreeSet::from_iter(words.iter().copied()));
    let pairs: Vec<&[&str]> = pieces.windows(2).filter(|pair| pair.iter().all(is_word)).collect();
    let mut rng = Rng::with_seed(6);
    let mut many = |one: &dyn Fn(&mut Rng) -> String| (0..=DRAWN).map(|_| one(&mut rng)).collect();
    [
        ("a common word", many(&|rng| rng.choice(&words).unwrap().to_string())),
        ("a rare word", many(&|rng| rng.choice(&distinct).unwrap().to_string())),
        ("a quoted phrase", many(&|rng| format!("\"{}\"", rng.choice(&pairs).unwrap().join(" ")))),
    ]
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        let to = to.join(entry.file_name());
        if entry.path().is_dir() { copy(&entry.path(), &to) } else { _ = fs::copy(entry.path(), to).unwrap() }
    }
}

fn path_of(number: usize) -> String {
    format!("Area {}/Note {number}.md", number % 60)
}

/// Words and link targets are skewed, as real ones are: a few are common, and most are rare.
fn generate(scratch: &Scratch) {
    let mut rng = Rng::with_seed(6);
    let mut skewed = |most: usize| (most as f64).powf(rng.f64()) as usize;
    for number in 0..NOTES {
        let mut note = format!("---\ntags:\n  - t{}\nrating: {}\n---\n", skewed(200), skewed(9));
        for section in 0..skewed(10) {
            let words: Vec<String> = (0..60).map(|_| format!("term{}", skewed(20_000))).collect();
            note += &format!("## 第{section}节\n\n{} a [[Note {}]]\n\n", words.join(" "), skewed(NOTES));
        }
        scratch.write(path_of(number), note + if number % 20 == 0 { "- [ ] 跟进\n" } else { "" });
    }
}
