//! kb-search beside mcp-server-qdrant, mcp-local-rag, pdftotext and ripgrep.
//!
//! Arguments: `corpus=FILE`, an English BEIR corpus.jsonl to take the text from; `pdf=FILE`, a PDF to read;
//! `passages=N`, from 300 up to the default 100,000, for a smaller run; `only=start|pdf|ingest|large`.
//! The first run also builds the stores, which takes a few minutes.

#[expect(dead_code, reason = "only the default model is used here")]
mod floor;
#[path = "kb-search/large.rs"]
mod large;
#[path = "../kb-search/formats/samples.rs"]
#[expect(dead_code, reason = "only the PDF is used here")]
mod samples;
#[path = "kb-search/texts.rs"]
mod texts;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use floor::Work;
use large::{Large, PASSAGES_EACH};
use samples::Page;
use texts::Texts;
use toolrack_encoder::{DEFAULT_MODEL, Embedder, Source};
use toolrack_tests::bench::{Bench, output_of, percentile, results_folder, start_time, timed};
use toolrack_tests::{Client, Scratch, Value, json, program};

const QDRANT: &str = "mcp-server-qdrant";
const LOCAL_RAG: &str = "mcp-local-rag";
const PASSAGES: usize = 100_000;
const QDRANT_DOCUMENTS: usize = 1400;
const INGESTED: usize = 200;
const INGESTED_BY_PEER: usize = 25;

fn main() {
    let mut bench = Bench::new("kb-search");
    let (corpus, only) = (bench.argument("corpus"), bench.argument("only"));
    let runs = |part: &str| only.as_ref().is_none_or(|only| only == part);
    let texts = || Texts::new(corpus.as_deref());
    let passages = bench.argument("passages").map_or(PASSAGES, |number| number.parse().unwrap());
    let files = passages / PASSAGES_EACH;
    let kind = if corpus.is_some() { "corpus" } else { "generated" };
    let name = if passages == PASSAGES { kind.to_owned() } else { format!("{kind}-{passages}") };
    let cache = results_folder().with_file_name("bench-kb-search").join(name);
    std::fs::create_dir_all(&cache).unwrap();
    let model = Source::parse(DEFAULT_MODEL);
    model.download(&|_, _| true).unwrap();
    let embedder = Embedder::open(&model).unwrap();
    if runs("start") {
        start(&mut bench);
    }
    if runs("pdf") {
        read_pdf(&mut bench, &mut texts());
    }
    if runs("ingest") {
        ingest(&mut bench, &texts().abstracts(INGESTED.min(files)), &embedder);
    }
    if runs("large") {
        let abstracts = texts().abstracts(QDRANT_DOCUMENTS.min(files));
        let qdrant = bench.peer(QDRANT).map(|peer| Qdrant::filled(peer, &cache.join("qdrant"), &abstracts));
        let large = Large::at(&cache.join("large"), files, &mut texts(), &embedder);
        first_answer(&mut bench, &cache.join("small"), &abstracts, &texts().queries(1, false)[0], qdrant.as_ref());
        queries(&mut bench, &large, &mut texts(), &embedder, qdrant.as_ref());
        upkeep(&mut bench, &large);
    }
}

/// The server on `root`, with its state in `home`, and the models where this process has them.
fn server(root: &Path, home: &Path) -> Command {
    let mut command = Command::new(program("toolrack-kb-search"));
    command
        .current_dir(root)
        .env("TOOLRACK_HOME", home)
        .env("TOOLRACK_LOG", "warn")
        .env_remove("TOOLRACK_DATABASE_URL");
    command
}

/// With a comma between the thousands.
fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn quiet(mut peer: Command) -> Command {
    peer.env("ORT_DISABLE_TELEMETRY", "1").stderr(Stdio::null());
    peer
}

fn search(client: &mut Client, arguments: Value) -> (Vec<Value>, f64) {
    let (answer, milliseconds) = client.timed_call("search_knowledge", arguments);
    let hits = answer.ok().omits("keywords only").omits("still indexing").metadata["hits"].as_array().unwrap().clone();
    assert_eq!(hits.len(), 10);
    (hits, milliseconds)
}

/// Adds the root, and waits for its vectors.
fn add_all(client: &mut Client) {
    let mut answer = client.call_to_end("kb_add", json!({ "path": "." })).ok();
    while answer.metadata["pending"] != 0 {
        std::thread::sleep(Duration::from_millis(20));
        answer = client.call("kb_status", json!({})).ok();
    }
}

struct Qdrant {
    program: PathBuf,
    folder: PathBuf,
    documents: usize,
}

impl Qdrant {
    fn filled(program: PathBuf, folder: &Path, abstracts: &[String]) -> Qdrant {
        let qdrant = Qdrant { program, folder: folder.to_owned(), documents: abstracts.len() };
        let done = folder.join("filled");
        if !done.exists() {
            let _ = std::fs::remove_dir_all(folder);
            let mut client = qdrant.start();
            for text in abstracts {
                client.call("qdrant-store", json!({ "information": text })).ok();
            }
            client.close();
            std::fs::write(done, "").unwrap();
        }
        qdrant
    }

    fn start(&self) -> Client {
        Client::start(
            quiet(Command::new(&self.program)).env("QDRANT_LOCAL_PATH", &self.folder).env("COLLECTION_NAME", "bench"),
        )
    }

    fn find(client: &mut Client, query: &str) -> f64 {
        let mut answer = None;
        let milliseconds = timed(|| answer = Some(client.call("qdrant-find", json!({ "query": query }))));
        assert!(answer.unwrap().ok().result.to_string().contains("<entry>"));
        milliseconds
    }
}

fn start(bench: &mut Bench) {
    let scratch = Scratch::new();
    let ours = || start_time(&mut server(&scratch.root, &scratch.state));
    if let Some(peer) = bench.peer("rust-mcp-filesystem") {
        let theirs = || start_time(Command::new(&peer).arg(&scratch.root));
        bench.compare_timed("Spawn to tool list", Some(1.25), 40, ours, "rust-mcp-filesystem", theirs);
    }
    let mut client = Client::start(&mut server(&scratch.root, &scratch.state));
    bench.record("Tool list", "KB", json!(client.tools()).to_string().len() as f64 / 1000.0, None, None);
    bench.record("Idle memory", "MB", client.memory_mb("VmRSS"), None, None);
}

/// The whole of `kb_add` but the vectors: reading, cutting, and storing the passages and their terms.
fn read_pdf(bench: &mut Bench, texts: &mut Texts) {
    let Some(pdftotext) = bench.peer("pdftotext") else { return };
    let page = |_| (0..40).map(|_| texts.chinese_sentence() + "\n").collect();
    let pages: Vec<String> = (0..60).map(page).collect();
    let generated = samples::pdf(&pages.iter().map(|text| Page::Text(text)).collect::<Vec<_>>(), "End", "");
    let real = bench.argument("pdf").map(|file| ("real", std::fs::read(file).unwrap()));
    for (kind, pdf) in [("generated", generated)].into_iter().chain(real) {
        let scratch = Scratch::new();
        let mut client = scratch.write("a.pdf", &pdf).config("[kb]\nmodel = 'none'").start("kb-search");
        let ours = || _ = client.call_to_end("kb_add", json!({ "path": "a.pdf", "refresh": true })).ok().says("Added");
        let theirs = || assert!(!output_of(Command::new(&pdftotext).arg(scratch.path("a.pdf")).arg("-")).is_empty());
        let what = format!("Read a {kind} PDF of {} KB and index its words", pdf.len() / 1000);
        bench.compare(&what, Some(1.5), 7, ours, "pdftotext", theirs);
    }
}

fn ingest(bench: &mut Bench, abstracts: &[String], embedder: &Embedder) {
    let scratch = Scratch::new();
    for (number, text) in abstracts.iter().enumerate() {
        scratch.write(format!("{number}.txt"), text);
    }
    let mut workspaces = 0..;
    let mut warm = || {
        let workspace = format!("w{}", workspaces.next().unwrap());
        let mut client = Client::start(server(&scratch.root, &scratch.state).args(["--workspace", &workspace]));
        client.call("kb_add", json!({ "text": "Loads the model." })).ok();
        client
    };
    let mut ours = || {
        let mut client = warm();
        timed(|| add_all(&mut client)) / abstracts.len() as f64
    };
    let passages =
        abstracts.iter().flat_map(|text| toolrack_extract::from_file("a.txt", text.as_bytes()).unwrap().passages);
    let passages: Vec<String> = passages.map(|passage| passage.text).collect();
    let passages: Vec<&str> = passages.iter().map(String::as_str).collect();
    let alone = || timed(|| embedder.embed_passages(&passages, &|| false).unwrap()) / abstracts.len() as f64;
    let (whole, encoder): (Vec<f64>, Vec<f64>) = (0..2).map(|_| (ours(), alone())).unzip();
    let (whole, encoder) = (percentile(whole, 0), percentile(encoder, 0));
    bench.record("Ingest an abstract", "ms", whole, Some(("the encoder alone", encoder)), Some(1.0 / 0.9));
    if let Some(peer) = bench.peer(LOCAL_RAG) {
        let mut peer = quiet(Command::new(peer));
        // It keeps its model in the working folder.
        peer.current_dir(&scratch.base);
        let mut peer = Client::start(peer.env("BASE_DIR", &scratch.root).env("DB_PATH", scratch.base.join("rag")));
        let mut ingest =
            |number: usize| peer.call("ingest_file", json!({ "filePath": scratch.path(format!("{number}.txt")) })).ok();
        ingest(INGESTED_BY_PEER);
        let theirs = timed(|| (0..INGESTED_BY_PEER).for_each(|number| drop(ingest(number)))) / INGESTED_BY_PEER as f64;
        bench.record("Ingest an abstract, beside a peer", "ms", whole, Some((LOCAL_RAG, theirs)), Some(0.1));
        let lengths = passages.iter().map(|text| embedder.count_tokens(text).min(embedder.max_tokens()) + 2);
        if let Some(floor) = Work::of_default_model(lengths).floor() {
            bench.record(floor::WHAT, "ms", floor / abstracts.len() as f64, Some((LOCAL_RAG, theirs)), None);
        }
    }
    let (mut client, mut notes, mut added) = (warm(), 0.., Vec::new());
    bench.time("Add a one-line text", 30, || {
        let text = format!("Note {} is about the release.", notes.next().unwrap());
        added.push(client.call("kb_add", json!({ "text": text })).ok().metadata["document_id"].clone());
    });
    bench.time("Remove it", 30, || _ = client.call("kb_remove", json!({ "document_id": added.pop() })).ok());
}

/// Over as many abstracts as the peer has, of which a tenth are distinct, to spare embedding.
fn first_answer(bench: &mut Bench, folder: &Path, abstracts: &[String], query: &str, qdrant: Option<&Qdrant>) {
    let (root, home) = (folder.join("root"), folder.join("state"));
    if !root.exists() {
        std::fs::create_dir_all(root.join(".git")).unwrap();
        for (number, text) in abstracts[..abstracts.len() / 10].iter().cycle().take(abstracts.len()).enumerate() {
            std::fs::write(root.join(format!("{number}.txt")), text).unwrap();
        }
    }
    add_all(&mut Client::start(&mut server(&root, &home)));
    let ours = || {
        timed(|| {
            let mut client = Client::start(&mut server(&root, &home));
            search(&mut client, json!({ "query": query }));
            client
        })
    };
    let files = grouped(abstracts.len());
    let what = &format!("Spawn to first blend answer, {files} files");
    let Some(qdrant) = qdrant else {
        return bench.record(what, "ms", percentile([0; 5].map(|_| ours()).into(), 50), None, None);
    };
    bench.compare_timed(what, Some(0.25), 3, ours, QDRANT, || {
        timed(|| {
            let mut client = qdrant.start();
            Qdrant::find(&mut client, query);
            client
        })
    });
    bench.time(&format!("Search from the terminal, {files} files"), 5, || {
        _ = output_of(server(&root, &home).args(["search", query]))
    });
}

fn queries(bench: &mut Bench, large: &Large, texts: &mut Texts, embedder: &Embedder, qdrant: Option<&Qdrant>) {
    let queries = texts.queries(200, true);
    let (files, passages) = (grouped(large.files), grouped(large.files * PASSAGES_EACH));
    let mut client = None;
    let first = timed(|| search(client.insert(Client::start(&mut large.server())), json!({ "query": queries[0] })));
    bench.record(
        &format!("Spawn to first blend answer, {passages} passages in {files} files"),
        "ms",
        first,
        None,
        None,
    );
    let mut client = client.unwrap();
    let mut p95 = |mut arguments: Value| {
        let time = |query: &String| {
            arguments["query"] = query.as_str().into();
            search(&mut client, arguments.clone()).1
        };
        percentile(queries.iter().map(time).collect(), 95)
    };
    let blend = p95(json!({}));
    let theirs = qdrant.map(|qdrant| {
        let mut peer = qdrant.start();
        let times = texts.queries(201, false).into_iter().map(|query| Qdrant::find(&mut peer, &query));
        (format!("{QDRANT} over {}", grouped(qdrant.documents)), percentile(times.skip(1).collect(), 95))
    });
    let against = theirs.as_ref().map(|(name, p95)| (name.as_str(), *p95));
    bench.record(&format!("Blend query over {passages} passages, p95"), "ms", blend, against, against.map(|_| 1.0));
    bench.record("The same by keywords alone", "ms", p95(json!({ "search_mode": "keywords" })), None, None);
    bench.record("The same within one folder", "ms", p95(json!({ "path": "d0" })), None, None);
    let (store, checked) = (large.store(), &queries[..24]);
    let missed = |query: &String| {
        let exact = large.exact_best(&store, embedder, query);
        let key = |hit: &Value| (hit["document_id"].as_str().unwrap().to_owned(), hit["passage"].as_u64().unwrap());
        search(&mut client, json!({ "query": query })).0.iter().filter(|hit| !exact.contains(&key(hit))).count()
    };
    let missed = checked.iter().map(missed).sum::<usize>() as f64 * 10.0 / checked.len() as f64;
    bench.record("Missed of an exact scan's best ten", "%", missed, None, Some(1.0));
    let document = search(&mut client, json!({ "query": queries[0] })).0[0]["document_id"].clone();
    let calls = [
        ("kb_read", json!({ "document_id": document, "passage": 2 })),
        ("kb_list", json!({})),
        ("kb_status", json!({})),
    ];
    for (tool, arguments) in calls {
        bench.time(&format!("{tool}, {files} files"), 20, || _ = client.call(tool, arguments.clone()).ok());
    }
    bench.record(&format!("Peak memory with {passages} passages"), "MB", client.memory_mb("VmHWM"), None, Some(500.0));
}

fn upkeep(bench: &mut Bench, large: &Large) {
    if let Some(rg) = bench.peer("rg") {
        let list = || _ = output_of(Command::new(&rg).arg("--files").current_dir(&large.root));
        let recheck = |client: &mut Client| {
            let answer = client.call("kb_add", json!({ "path": "." })).ok();
            assert!(answer.metadata["documents"] == large.files && answer.metadata["pending"] == 0);
        };
        let after_restart = || recheck(&mut Client::start(&mut large.server()));
        let what = format!("Spawn and re-check {} unchanged files", grouped(large.files));
        bench.compare(&what, Some(10.0), 10, after_restart, "rg --files", list);
    }
    let scratch = Scratch::new();
    scratch.config("[kb]\nmodel = 'none'");
    let mut client = Client::start(&mut server(&large.root, &scratch.state));
    let what = format!("Index {} passages by keywords", grouped(large.files * PASSAGES_EACH));
    bench.record(&what, "ms", timed(|| add_all(&mut client)), None, None);
    bench.record("Peak memory while doing so", "MB", client.memory_mb("VmHWM"), None, Some(500.0));
}
