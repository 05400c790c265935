//! fs-sandbox beside rust-mcp-filesystem, the official server and the native tools.
//!
//! `tree=DIR word=TEXT` searches a real folder, for a rare word, in place of a generated one.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use toolrack_tests::bench::{BARE_WRITE, Bench, bare_write, output_of, start_time, timed};
use toolrack_tests::{Client, Scratch, json};

const PEER: &str = "rust-mcp-filesystem";
const OFFICIAL: &str = "mcp-server-filesystem";

fn main() {
    let mut bench = Bench::new("fs-sandbox");
    let scratch = Scratch::new();
    scratch.write("small.txt", "a line of sixty-four bytes, as in a source file of middling size\n".repeat(63));
    beside_peers(&mut bench, &scratch);
    changes(&mut bench, &scratch);
    large_file(&mut bench, &scratch);
    let tree = bench.argument("tree").map_or_else(|| generated_tree(&scratch), PathBuf::from);
    searches(&mut bench, &scratch, &tree);
}

fn beside_peers(bench: &mut Bench, scratch: &Scratch) {
    let path = scratch.path("small.txt");
    for (name, goals) in [(PEER, [Some(0.75), Some(1.0), Some(0.6)]), (OFFICIAL, [None; 3])] {
        let Some(program) = bench.peer(name) else { continue };
        let peer = || {
            let mut command = scratch.command(&program);
            command.arg(&scratch.root).stderr(Stdio::null());
            command
        };
        let rounds = if name == PEER { 100 } else { 5 };
        let ours = || start_time(&mut scratch.server("fs-sandbox"));
        bench.compare_timed("Spawn to tool list", goals[0], rounds, ours, name, || start_time(&mut peer()));
        let (mut ours, mut theirs) = (scratch.start("fs-sandbox"), Client::start(&mut peer()));
        assert!(!ours.tools().is_empty() && !theirs.tools().is_empty());
        bench.record("Idle memory", "MB", ours.memory_mb("VmRSS"), Some((name, theirs.memory_mb("VmRSS"))), goals[1]);
        let read = |client: &mut Client, tool| {
            let (answer, elapsed) = client.timed_call(tool, json!({ "path": path }));
            assert!(answer.ok().text.len() > 4000);
            elapsed
        };
        let (ours, theirs) = (|| read(&mut ours, "file_read"), || read(&mut theirs, "read_text_file"));
        bench.compare_timed("Read 4 KB, audit log on", goals[2], 2000, ours, name, theirs);
    }
}

fn changes(bench: &mut Bench, scratch: &Scratch) {
    let mut client = scratch.start("fs-sandbox");
    let body = scratch.read("small.txt");
    let bare = || bare_write(&scratch.root, &body);
    let mut version = 0;
    let write = || {
        version += 1;
        client
            .call(
                "file_write",
                json!({ "path": "w.txt", "content": format!("v{version}.\n{body}"), "overwrite": true }),
            )
            .ok();
    };
    bench.compare("Journaled 4 KB write", Some(4.0), 200, write, BARE_WRITE, bare);
    let edit = || {
        version += 1;
        let edits = json!([{ "old": format!("v{}.", version - 1), "new": format!("v{version}.") }]);
        client.call("file_edit", json!({ "path": "w.txt", "edits": edits })).ok();
    };
    bench.compare("Journaled 4 KB edit", Some(4.0), 200, edit, BARE_WRITE, bare);
    let undo = || {
        client.call("file_write", json!({ "path": "w.txt", "content": body, "overwrite": true })).ok();
        timed(|| client.call("file_undo", json!({})).ok())
    };
    bench.compare_timed("Undo a 4 KB write", Some(4.0), 100, undo, BARE_WRITE, || timed(bare));
    let (mut ours, mut theirs) = (0.., 0..);
    let ours = || _ = client.call("file_mkdir", json!({ "path": format!("made/{}/in", ours.next().unwrap()) })).ok();
    let theirs =
        || _ = output_of(scratch.command("mkdir").args(["-p", &format!("other/{}/in", theirs.next().unwrap())]));
    bench.compare("Make two folders", Some(1.5), 100, ours, "mkdir -p", theirs);

    (0..1000).for_each(|file| _ = scratch.write(format!("folder/{}/{file}.txt", file % 20), &body));
    // The native tools return before their work is on the disk, so they are made to wait for that too.
    let native =
        |script: &str| timed(|| output_of(scratch.command("sh").args(["-c", &format!("{script} && sync -f .")])));
    let mut call = |tool, arguments| timed(|| client.call_to_end(tool, arguments).ok());
    let mut rounds: [[Vec<f64>; 2]; 3] = Default::default();
    for _ in 0..7 {
        let figures = [
            [call("file_copy", json!({ "source": "folder", "destination": "a" })), native("cp -r folder c")],
            [call("file_move", json!({ "source": "a", "destination": "b" })), native("mv c d")],
            [call("file_delete", json!({ "path": "b", "recursive": true })), native("tar cf saved.tar d && rm -r d")],
        ];
        rounds.iter_mut().flatten().zip(figures.as_flattened()).for_each(|(samples, figure)| samples.push(*figure));
    }
    let labels = [("Copy", "cp -r, sync"), ("Move", "mv, sync"), ("Undoable delete of", "tar, rm -r, sync")];
    for ((verb, peer), samples) in labels.into_iter().zip(rounds) {
        let [ours, theirs] = samples.map(|samples| toolrack_tests::bench::percentile(samples, 50));
        bench.record(&format!("{verb} 1,000 files"), "ms", ours, Some((peer, theirs)), Some(1.5));
    }
}

fn large_file(bench: &mut Bench, scratch: &Scratch) {
    let mut log = File::create(scratch.path("large.log")).unwrap();
    let block = "2027-01-01T00:00:00Z INFO request served, 请求已处理 ....\n".repeat(1 << 14);
    (0..(2usize << 30).div_ceil(block.len())).for_each(|_| log.write_all(block.as_bytes()).unwrap());
    let mut client = scratch.start("fs-sandbox");
    for (end, argument) in [("head", "limit"), ("tail", "tail")] {
        let ours = || _ = client.call("file_read", json!({ "path": "large.log", argument: 100 })).ok().says("请求");
        let theirs = || _ = output_of(scratch.command(end).args(["-n", "100", "large.log"]));
        bench.compare(&format!("The {end} of a 2 GB file"), Some(1.5), 50, ours, end, theirs);
    }
    let ours = || _ = client.call("file_info", json!({ "path": "large.log" })).ok();
    bench.compare("Count its lines", Some(1.5), 3, ours, "wc -l", || {
        _ = output_of(scratch.command("wc").args(["-l", "large.log"]))
    });
    if let Some(rg) = bench.peer("rg") {
        let ours =
            || _ = client.call("file_grep", json!({ "path": "large.log", "pattern": "WARN" })).ok().says("No match");
        let theirs =
            || assert_eq!(scratch.command(&rg).args(["-n", "WARN", "large.log"]).status().unwrap().code(), Some(1));
        bench.compare("Grep it", Some(1.1), 3, ours, "rg", theirs);
    }
    bench.record("Peak memory for all that", "MB", client.memory_mb("VmHWM"), None, Some(64.0));
    fs::remove_file(scratch.path("large.log")).unwrap();
}

fn searches(bench: &mut Bench, scratch: &Scratch, tree: &Path) {
    let Some(rg) = bench.peer("rg") else { return };
    let mut client = Client::start(scratch.server("fs-sandbox").arg(tree));
    let rg = |arguments: &[&str]| {
        let mut command = Command::new(&rg);
        output_of(command.current_dir(tree).args(["--hidden", "-g", "!.git"]).args(arguments).arg("."))
    };
    let files = rg(&["--files"]).split(|byte| *byte == b'\n').count() - 1;
    let word = bench.argument("word").unwrap_or_else(|| "zymurgy".to_owned());
    let (regex, rounds) = (format!(r"\w*{word}\w*\W"), 9);
    for (what, tool, arguments, native) in [
        ("Find by glob", "file_find", json!({ "pattern": "*-99*.js" }), vec!["--files", "--iglob", "*-99*.js"]),
        ("Grep a word", "file_grep", json!({ "pattern": word }), vec!["-n", &word]),
        ("Grep a regex", "file_grep", json!({ "pattern": regex, "ignore_case": true }), vec!["-ni", &regex]),
        ("List everything", "file_list", json!({ "depth": 99 }), vec!["--files"]),
    ] {
        let ours = || assert!(!client.call(tool, arguments.clone()).ok().text.starts_with("No "));
        bench.compare(&format!("{what}, {files} files"), Some(1.1), rounds, ours, "rg", || _ = rg(&native));
    }
}

fn generated_tree(scratch: &Scratch) -> PathBuf {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..2000).map(|_| (0..random.usize(2..9)).map(|_| random.lowercase()).collect()).collect();
    for file in 0..50_000 {
        let mut text = String::new();
        for position in 1..random.usize(50..600) {
            text += if random.u32(..200_000) == 0 { "zymurgy" } else { &words[random.usize(..words.len())] };
            text.push(if position % 9 == 0 { '\n' } else { ' ' });
        }
        scratch.write(format!("tree/{}/{}/file-{file}.js", file / 1000, file / 25 % 40), text);
    }
    scratch.path("tree")
}
