//! The encoder beside fastembed, on every core. The peer is `fastembed-python`: a Python that has fastembed.
//!
//! Arguments: `corpus=FILE`, a BEIR corpus.jsonl to take the passages from.

mod floor;
#[path = "../kb-search/model_reference.rs"]
mod reference;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use floor::Work;
use toolrack_encoder::{DEFAULT_MODEL, Embedder, Reranker, Source};
use toolrack_tests::bench::{Bench, percentile, timed};
use toolrack_tests::{Value, json};

const SMALL_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const PEER_NAME: &str = "fastembed with all-MiniLM-L6-v2";
const PASSAGES: usize = 32;
/// Passages are cut to this, so that the peer pads nothing.
const TOKENS: usize = 200;
const ROUNDS: usize = 5;

/// Answers each line of passages with the milliseconds that the best of three batch sizes took.
const PEER: &str = r#"
import json, sys, time
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
name = "Xenova/all-MiniLM-L6-v2"
TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
model = TextEmbedding(name)
model.model.tokenizer.enable_truncation(256)
model.model.tokenizer.enable_padding()
def measure(passages: list[str], batch: int) -> float:
    start = time.perf_counter()
    assert len(list(model.embed(passages, batch_size=batch))) == len(passages)
    return (time.perf_counter() - start) * 1000
for line in sys.stdin:
    print(min(measure(json.loads(line), batch) for batch in (1, 4, 256)), flush=True)
"#;

fn main() {
    let mut bench = Bench::new("encoder");
    let sources = [SMALL_MODEL, DEFAULT_MODEL, "cross-encoder/ms-marco-MiniLM-L6-v2"].map(Source::parse);
    for source in &sources {
        source.download(&|_, _| true).unwrap();
    }
    let [small, default, reranker] = &sources;
    bench.time("Load the default model and embed a query", ROUNDS, || {
        Embedder::open(default).unwrap().embed_query("如何部署？").unwrap();
    });
    let (small, default) = (Embedder::open(small).unwrap(), Embedder::open(default).unwrap());
    bench.time("Embed a query", 50, || drop(default.embed_query("How do I roll back a failed deployment?").unwrap()));

    for (name, embedder) in [(SMALL_MODEL, &small), (DEFAULT_MODEL, &default)] {
        let lowest = reference::cosines(name, embedder).into_iter().fold(1.0, f64::min);
        bench.record(
            &format!("1 - lowest cosine to fp32, {name}"),
            "thousandths",
            1e3 * (1.0 - lowest),
            None,
            Some(1.0),
        );
    }

    let passages = passages(bench.argument("corpus"), &small);
    let passages: Vec<&str> = passages.iter().map(String::as_str).collect();
    let reranker = Reranker::open(reranker).unwrap();
    bench.time("Rerank 20 passages", 3, || drop(reranker.scores("roll back a deployment", &passages[..20]).unwrap()));

    let mut peer = bench.peer("fastembed-python").map(|python| {
        let mut command = Command::new(python);
        command.args(["-c", PEER]).env("ORT_DISABLE_TELEMETRY", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    });
    let lengths = |embedder: &Embedder| passages.iter().map(|text| embedder.count_tokens(text) + 2).collect::<Vec<_>>();
    for (name, embedder, speedup, work) in [
        ("all-MiniLM-L6-v2", &small, 2.5, Work::of_minilm(lengths(&small))),
        ("the default model", &default, 1.5, Work::of_default_model(lengths(&default))),
    ] {
        let what = format!("Embed {PASSAGES} passages of {TOKENS} tokens with {name}");
        let ours = || timed(|| embedder.embed_passages(&passages, &|| false).unwrap());
        let Some(peer) = &mut peer else {
            bench.time(&what, ROUNDS, || _ = ours());
            continue;
        };
        let (mut floors, mut theirs) = (Vec::new(), Vec::new());
        bench.compare_timed(&what, Some(1.0 / speedup), ROUNDS, ours, PEER_NAME, || {
            floors.extend(work.floor());
            writeln!(peer.stdin.as_mut().unwrap(), "{}", json!(passages)).unwrap();
            let answer = BufReader::new(peer.stdout.as_mut().unwrap()).lines().next().expect("the peer answers");
            // Its threads spin for a while after their work.
            std::thread::sleep(std::time::Duration::from_millis(100));
            *theirs.push_mut(answer.unwrap().parse().unwrap())
        });
        if !floors.is_empty() {
            let [floor, theirs] = [floors, theirs].map(|times| percentile(times[1..].to_vec(), 50));
            bench.record(floor::WHAT, "ms", floor, Some((PEER_NAME, theirs)), None);
        }
    }
    peer.map(|mut peer| peer.wait().unwrap());
}

fn passages(corpus: Option<String>, embedder: &Embedder) -> Vec<String> {
    let text = match corpus {
        Some(corpus) => {
            let lines = std::fs::read_to_string(corpus).unwrap();
            let documents = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            documents.map(|document| document["text"].as_str().unwrap().to_owned() + " ").collect()
        }
        None => {
            let words =
                ["the ", "server ", "restarts ", "after ", "a ", "failed ", "release, ", "and ", "logs ", "it. "];
            let mut random = fastrand::Rng::with_seed(1);
            (0..PASSAGES * TOKENS).map(|_| words[random.usize(..words.len())]).collect::<String>()
        }
    };
    let mut words = text.split_inclusive(' ');
    let mut passage = || {
        let mut passage = String::new();
        while embedder.count_tokens(&passage) < TOKENS - 2 {
            passage.push_str(words.next().expect("the corpus is long enough"));
        }
        passage
    };
    (0..PASSAGES).map(|_| passage()).collect()
}
