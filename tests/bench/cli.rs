//! The `toolrack` command from a terminal, each call in a new process, beside the native tool.
//!
//! Arguments: `tree=DIR`, a git work tree to search and to report on; `word=WORD`, which is rare in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use toolrack_tests::bench::{Bench, output_of};
use toolrack_tests::{Scratch, Value, json, program};

const GOAL: Option<f64> = Some(1.5);
const LOG_LINES: usize = 200_000;

fn main() {
    let mut bench = Bench::new("cli");
    let scratch = Scratch::new();
    read(&mut bench, &scratch);
    let tree = bench.argument("tree").map_or_else(|| generated_repository(&scratch), PathBuf::from);
    search(&mut bench, &scratch, &tree);
    git(&mut bench, &scratch, &tree);
    doctor(&mut bench);
    undo(&mut bench);
    audit(&mut bench);
}

fn toolrack(scratch: &Scratch, words: &[&str]) -> Command {
    let mut command = scratch.command(program("toolrack"));
    command.args(words);
    command
}

fn call(scratch: &Scratch, server: &str, tool: &str, arguments: Value) -> Command {
    toolrack(scratch, &["call", server, tool, &arguments.to_string(), "--all"])
}

/// A run of `command`, which must print `expected`.
fn printing(command: &mut Command, expected: &str) -> impl FnMut() {
    move || assert!(String::from_utf8_lossy(&output_of(command)).contains(expected), "{command:?}")
}

fn read(bench: &mut Bench, scratch: &Scratch) {
    scratch.write("notes.md", "一行笔记, and some English.\n".repeat(128));
    let (mut ours, mut cat) =
        (call(scratch, "fs-sandbox", "file_read", json!({ "path": "notes.md" })), scratch.command("cat"));
    cat.arg("notes.md");
    bench.compare("call: read 4 KB", GOAL, 300, printing(&mut ours, "笔记"), "cat", printing(&mut cat, "笔记"));
    // `call` starts a server, and `timeout` is a small program that does no more than start one and wait.
    let mut two = scratch.command("timeout");
    two.args(["9", "cat", "notes.md"]);
    let what = "Its floor: `timeout 9 cat`, two process starts";
    bench.compare(what, None, 300, printing(&mut two, "笔记"), "cat", printing(&mut cat, "笔记"));
}

fn search(bench: &mut Bench, scratch: &Scratch, tree: &Path) {
    let Some(rg) = bench.peer("rg") else { return };
    let rg = |words: &[&str]| {
        let mut command = scratch.command(&rg);
        command.current_dir(tree).args(["--hidden", "-g", "!.git"]).args(words).arg(".");
        command
    };
    let listing = String::from_utf8(output_of(&mut rg(&["--files"]))).unwrap();
    let name = listing.lines().max().unwrap().rsplit('/').next().unwrap();
    let word = bench.argument("word").unwrap_or_else(|| "zymurgy".to_owned());
    let glob = format!("*{name}");
    for (what, tool, pattern, mut theirs, expected) in [
        ("find", "file_find", &glob, rg(&["--files", "-g", &glob]), name),
        ("grep", "file_grep", &word, rg(&["-n", &word]), &word),
    ] {
        let mut ours = call(scratch, "fs-sandbox", tool, json!({ "pattern": pattern }));
        let ours = || {
            let answer = String::from_utf8(output_of(ours.current_dir(tree))).unwrap();
            assert!(answer.contains(expected) && !answer.starts_with("No "), "{answer}");
        };
        let what = format!("call: {what}, {} files", listing.lines().count());
        bench.compare(&what, GOAL, 7, ours, "rg", printing(&mut theirs, expected));
    }
}

fn git(bench: &mut Bench, scratch: &Scratch, tree: &Path) {
    for (what, tool, arguments, words, rounds) in [
        ("call: git status", "git_status", json!({}), &["--no-optional-locks", "status", "-sb"][..], 7),
        ("call: git log, 20 commits", "git_log", json!({ "limit": 20 }), &["log", "-20", "--oneline"], 100),
    ] {
        let mut theirs = scratch.command("git");
        theirs.current_dir(tree).args(words);
        // The branch's line, or the newest commit's hash.
        let start: String = String::from_utf8_lossy(&output_of(&mut theirs)).chars().take(7).collect();
        let mut ours = toolrack(scratch, &["call", "git", tool, &arguments.to_string()]);
        bench.compare(
            what,
            GOAL,
            rounds,
            printing(ours.current_dir(tree), &start),
            "git",
            printing(&mut theirs, &start),
        );
    }
}

fn doctor(bench: &mut Bench) {
    let scratch = Scratch::new();
    scratch.write(".obsidian/app.json", "{}").config("[kb]\nmodel = 'none'");
    output_of(scratch.command("git").args(["init", "-q"]));
    let no_engine = format!("unix://{}/absent.sock", scratch.base.display());
    output_of(toolrack(&scratch, &["install", "--host", "claude-code"]).env("DOCKER_HOST", no_engine));
    bench.time("doctor, five servers", 10, printing(&mut toolrack(&scratch, &["doctor"]), "All is well"));
}

fn undo(bench: &mut Bench) {
    let scratch = Scratch::new();
    let mut server = scratch.start("fs-sandbox");
    for number in 0..1000 {
        server.call("file_write", json!({ "path": "notes.md", "content": number.to_string(), "overwrite": true })).ok();
    }
    bench.time("undo, with 1000 changes in the journal", 20, printing(&mut toolrack(&scratch, &["undo"]), "Undid"));
}

fn audit(bench: &mut Bench) {
    let scratch = Scratch::new();
    scratch.write("notes.md", "");
    for path in [".env", "notes.md"] {
        call(&scratch, "fs-sandbox", "file_read", json!({ "path": path })).output().unwrap();
    }
    let log = fs::read_dir(scratch.state.join("audit")).unwrap().next().unwrap().unwrap().path();
    let lines = scratch.audit();
    let (refused, usual) = (format!("{}\n", lines[0]), format!("{}\n", lines[1]));
    fs::write(&log, (refused + &usual.repeat(999)).repeat(LOG_LINES / 1000)).unwrap();
    for (options, native) in [("--last 20", "tail -n20"), ("--status permission_denied", "grep permission_denied")] {
        let (peer, argument) = native.split_once(' ').unwrap();
        let (mut ours, mut theirs) = (toolrack(&scratch, &["audit"]), scratch.command(peer));
        let ours = printing(ours.args(options.split(' ')), "file_read");
        let what = format!("audit {options}, {LOG_LINES} calls");
        bench.compare(&what, GOAL, 10, ours, peer, printing(theirs.arg(argument).arg(&log), "file_read"));
    }
    let (mut version, mut tail) = (toolrack(&scratch, &["--version"]), scratch.command("tail"));
    let (what, tail) =
        ("The floor of `--last`: `toolrack --version`", printing(tail.arg("-n20").arg(&log), "file_read"));
    bench.compare(what, None, 100, printing(&mut version, "toolrack"), "tail", tail);
    bench.time(&format!("audit, all {LOG_LINES} calls"), 2, printing(&mut toolrack(&scratch, &["audit"]), "protected"));
}

/// 10,000 files, then 30 commits.
fn generated_repository(scratch: &Scratch) -> PathBuf {
    let mut random = fastrand::Rng::with_seed(1);
    for file in 0..10_000 {
        let text: String = (0..1500).map(|at| if at % 50 == 49 { '\n' } else { random.lowercase() }).collect();
        let rare = if file % 500 == 0 { "zymurgy\n" } else { "" };
        scratch.write(format!("tree/{}/file-{file}.js", file / 25), text + rare);
    }
    let commit = "git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm $n";
    let script = format!("cd tree && git init -q && for n in $(seq 30); do echo $n >n && git add . && {commit}; done");
    output_of(scratch.command("sh").args(["-c", &script]));
    scratch.path("tree")
}
