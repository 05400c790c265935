//! toolrack-docker beside the `docker` command and mcp-server-docker, on the engine of
//! tests/services/docker. Arguments: `containers=100`, `log_mb=100`, and `compose=FOLDER` for dry
//! runs of the Compose project in each of its subfolders.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use rayon::prelude::*;
use toolrack_tests::bench::{Bench, output_of, start_time, timed};
use toolrack_tests::{Client, Registry, Scratch, Value, eventually, installed, json};

const LABEL: &str = "toolrack-bench";
const IDLE: &str = "trap exit TERM; sleep 3600 & wait";
const SERVE: &str = "trap exit TERM; httpd -f -p 80 -h /etc & wait";
const PORT: u16 = 18_080;
/// The goal and the number of rounds for a tool that changes something, and for one that reads.
const WRITING: (f64, usize) = (1.5, 5);
const READING: (f64, usize) = (0.5, 30);

struct Engine {
    scratch: Scratch,
    host: String,
    image: String,
}

impl Engine {
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.scratch.command(program);
        command.env("DOCKER_HOST", &self.host);
        command
    }

    fn server(&self) -> Command {
        self.command(toolrack_tests::program("toolrack-docker"))
    }

    /// What a command line prints. It has a shell only if it needs one, since that takes time too.
    fn run(&self, line: &str) -> String {
        let words = if line.contains(['|', '&', '\'']) { vec!["sh", "-c", line] } else { line.split(' ').collect() };
        String::from_utf8_lossy(&output_of(self.command(words[0]).args(&words[1..]))).into_owned()
    }

    fn start(&self, name: &str, script: &str) {
        self.run(&format!(
            "docker run -d --network=none --label {LABEL} --name {name} {} sh -c '{script}'",
            self.image
        ));
    }
}

/// The engine's answer to one request, read and no more.
fn get(socket: &str, path: &str) -> String {
    let (mut stream, mut answer) = (UnixStream::connect(socket).unwrap(), Vec::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_end(&mut answer).unwrap();
    String::from_utf8_lossy_owned(answer)
}

impl Drop for Engine {
    fn drop(&mut self) {
        let script = format!(
            "docker rm -f bench-own bench-web $(docker ps -aq --filter label={LABEL}); docker rmi bench-image:1"
        );
        let _ = self.command("sh").args(["-c", &script]).output();
    }
}

fn main() {
    let mut bench = Bench::new("docker");
    let scratch = Scratch::new();
    if let Some(peer) = bench.peer("rust-mcp-filesystem") {
        let ours = || start_time(&mut scratch.server("docker"));
        let theirs = || start_time(scratch.command(&peer).arg(&scratch.root));
        bench.compare_timed("Spawn to tool list", Some(1.25), 30, ours, "rust-mcp-filesystem", theirs);
    }
    let (Ok(host), Ok(image)) = (std::env::var("DOCKER_HOST"), std::env::var("TOOLRACK_TEST_IMAGE")) else {
        return println!("  (there is no test engine, so the rest is left out)");
    };
    let engine = Engine { scratch, host, image };
    let mut race = Race { bench: &mut bench, engine: &engine, client: Client::start(&mut engine.server()) };
    race.commands_and_files();
    race.lifecycle();
    race.pulling();
    race.composing();
    race.reading();
    if let Some(folder) = bench.argument("compose") {
        dry_runs(&mut bench, &engine, &folder);
    }
}

/// A tool, its arguments, and what its answer must say.
type Call<'a> = (&'a str, Value, &'a str);

/// Calls beside the command lines that do the same.
struct Race<'a> {
    bench: &'a mut Bench,
    engine: &'a Engine,
    client: Client,
}

impl Race<'_> {
    fn versus(&mut self, what: &str, aim: (f64, usize), call: Call, command: (&str, &str)) {
        self.versus_after(&|_| {}, what, aim, call, command);
    }

    /// `prepare` comes before each side's turn, and is not timed.
    fn versus_after(
        &mut self,
        prepare: &dyn Fn(&mut Client),
        what: &str,
        (goal, rounds): (f64, usize),
        (tool, arguments, says): Call,
        (line, prints): (&str, &str),
    ) {
        let mut preparer = Client::start(&mut self.engine.server());
        let ours = || {
            prepare(&mut self.client);
            timed(|| self.client.call_to_end(tool, arguments.clone()).ok().says(says))
        };
        let theirs = || {
            prepare(&mut preparer);
            timed(|| assert!(self.engine.run(line).contains(prints), "{line}"))
        };
        self.bench.compare_timed(what, Some(goal), rounds, ours, "docker", theirs);
    }

    fn commands_and_files(&mut self) {
        let Engine { image, scratch, .. } = self.engine;
        let run = ("docker_run", json!({ "image": image, "command": ["echo", "hello"] }), "hello");
        self.versus("Run a command", WRITING, run, (&format!("docker run --rm {image} echo hello"), "hello"));
        self.client.call_to_end("docker_run", json!({ "image": image, "name": "bench-own", "command": [IDLE] })).ok();
        let exec = ("docker_exec", json!({ "container": "bench-own", "command": ["echo", "hello"] }), "hello");
        self.versus("Exec", WRITING, exec, ("docker exec bench-own echo hello", "hello"));
        for number in 0..1000 {
            scratch.write(format!("app/src/{}/{number}.txt", number % 20), "x".repeat(4096));
        }
        let copy = ("docker_copy", json!({ "source": "app", "destination": "bench-own:/tmp" }), "1000 files");
        self.versus("Copy 1,000 files in", WRITING, copy, ("docker cp app bench-own:/tmp", ""));
        let clear = |_: &mut Client| _ = std::fs::remove_dir_all(scratch.path("out"));
        let copy = ("docker_copy", json!({ "source": "bench-own:/tmp/app", "destination": "out" }), "1000 files");
        self.versus_after(&clear, "Copy 1,000 files out", WRITING, copy, ("docker cp bench-own:/tmp/app out", ""));
        scratch.write("app/Dockerfile", format!("FROM {image}\nCOPY . /app\n"));
        let build = ("docker_build", json!({ "path": "app", "tag": "bench-image:1" }), "Built");
        self.versus("Cached build of 1,000 files", WRITING, build, ("docker build -t bench-image:1 app", ""));
        self.engine.run("docker rm -f bench-own");
    }

    fn lifecycle(&mut self) {
        let engine = self.engine;
        let service =
            json!({ "image": engine.image, "name": "bench-web", "command": [SERVE], "ports": [format!("{PORT}:80")] });
        let running = |client: &mut Client| _ = client.call_to_end("docker_run", service.clone()).ok();
        let web = json!({ "container": "bench-web" });
        let stop = ("docker_stop", web.clone(), "Stopped");
        self.versus_after(&running, "Stop a service", WRITING, stop, ("docker stop bench-web", "bench-web"));
        let stopped = |_: &mut Client| _ = engine.run("docker stop bench-web");
        let start = format!("docker start bench-web && until busybox wget -qO- 127.0.0.1:{PORT}/passwd; do :; done");
        let what = "Start a service, until its port answers";
        self.versus_after(&stopped, what, WRITING, ("docker_start", web.clone(), "answers"), (&start, "root"));
        let watch = format!("{start} && sleep 0.25 && docker inspect -f {{{{.State.Status}}}} bench-web");
        let what = "The same, where docker too must see it live for 250 ms";
        self.versus_after(&stopped, what, WRITING, ("docker_start", web, "answers"), (&watch, "running"));
        let remove = ("docker_remove", json!({ "name": "bench-web" }), "Removed");
        let line = "docker stop bench-web && docker rm bench-web";
        self.versus_after(&running, "Stop and remove a service", WRITING, remove, (line, "bench-web"));
    }

    fn pulling(&mut self) {
        let engine = self.engine;
        let Some(registry) = Registry::start(&engine.scratch, None) else {
            return println!("  (docker-registry is not on PATH, so pulls are left out)");
        };
        let image = format!("{}/bench:1", registry.address);
        engine.run(&format!("head -c 20000000 /dev/urandom > layer && tar -c layer | docker import - {image}"));
        engine.run(&format!("docker push {image}"));
        let forget = |_: &mut Client| _ = engine.run(&format!("docker rmi {image}"));
        let (pull, line) = (("docker_pull", json!({ "image": image }), "Pulled"), format!("docker pull {image}"));
        self.versus_after(&forget, "Pull a 20 MB image", WRITING, pull, (&line, "Pull complete"));
        forget(&mut self.client);
    }

    fn composing(&mut self) {
        let engine = self.engine;
        let program = if installed("docker-compose").is_some() { "docker-compose" } else { "docker compose" };
        if engine.run(&format!("{program} version || true")).is_empty() {
            return println!("  (Compose is not on PATH, so it is left out)");
        }
        let check = "{test: wget -qO- 127.0.0.1/passwd, interval: 200ms}";
        let service = format!("{{image: {}, command: [sh, -c, '{SERVE}'], healthcheck: {check}}}", engine.image);
        engine.scratch.write("compose.yaml", format!("name: bench\nservices: {{api: {service}, web: {service}}}"));
        let (up, down, aim) = (format!("{program} up --wait"), format!("{program} down"), (WRITING.0, 3));
        let is_down = |_: &mut Client| _ = engine.run(&down);
        let call = ("docker_compose_up", json!({}), "healthy");
        self.versus_after(&is_down, "Compose up of two services, until healthy", aim, call, (&up, ""));
        engine.run(&down);
        let is_up = |client: &mut Client| _ = client.call_to_end("docker_compose_up", json!({})).ok();
        let call = ("docker_compose_down", json!({ "project": "bench" }), "2 containers");
        self.versus_after(&is_up, "Compose down", aim, call, (&down, ""));
    }

    fn reading(&mut self) {
        let engine = self.engine;
        let number = |name| self.bench.argument(name).map_or(100, |value| value.parse::<usize>().unwrap());
        let (containers, megabytes) = (number("containers"), number("log_mb"));
        let line = "GET /api/orders 200 ".repeat(10);
        let script = format!("echo needle; yes \"{line}\" | head -n {}; echo the-end; {IDLE}", megabytes * 5_000);
        engine.start("bench-log", &script);
        (1..containers).into_par_iter().for_each(|number| engine.start(&format!("bench-{number}"), IDLE));
        eventually("the log is written", || engine.run("docker logs --tail=1 bench-log").contains("the-end"));

        let list = ("docker_list", json!({}), "bench-log");
        self.versus(&format!("List {containers} containers"), READING, list.clone(), ("docker ps", "bench-log"));
        let inspect = ("docker_inspect", json!({ "name": "bench-log" }), "running");
        self.versus("Inspect a container", READING, inspect, ("docker inspect bench-log", "running"));
        let tail = ("docker_logs", json!({ "container": "bench-log" }), "the-end");
        let what = format!("Last 100 lines of a {megabytes} MB log");
        self.versus(&what, READING, tail.clone(), ("docker logs --tail=100 bench-log", "the-end"));
        let search = ("docker_logs", json!({ "container": "bench-log", "grep": "needle" }), "needle");
        let grep = ("docker logs bench-log | grep needle", "needle");
        self.versus(&format!("Search a {megabytes} MB log"), (1.5, 3), search, grep);

        let mut ours = |(tool, arguments, says): &Call| _ = self.client.call(tool, arguments.clone()).ok().says(says);
        if let Some(socket) = engine.host.strip_prefix("unix://") {
            let request = "/containers/bench-log/logs?stdout=1&stderr=1&tail=100";
            let bare = || assert!(get(socket, request).contains("the-end"));
            let what = "Last 100 lines, beside the engine's own time";
            self.bench.compare(what, None, 100, || ours(&tail), "a bare request", bare);
        }
        let Some(peer) = self.bench.peer("mcp-server-docker") else { return };
        let mut theirs = Client::start(engine.command(peer).stderr(Stdio::null()));
        let last_lines = json!({ "container_id": "bench-log", "tail": 100 });
        for (what, rounds, call, tool, arguments) in [
            ("List containers, beside a peer", 5, list, "list_containers", json!({})),
            ("Last 100 lines, beside a peer", 100, tail, "fetch_container_logs", last_lines),
        ] {
            let their_call = || _ = theirs.call(tool, arguments.clone()).ok();
            self.bench.compare(what, Some(READING.0), rounds, || ours(&call), "mcp-server-docker", their_call);
        }
    }
}

fn dry_runs(bench: &mut Bench, engine: &Engine, folder: &str) {
    let projects = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let projects: Vec<_> =
        projects.filter(|path| ["compose.yaml", "compose.yml"].iter().any(|name| path.join(name).exists())).collect();
    let mut client = Client::start(engine.server().arg(folder));
    let stopped = projects.iter().filter(|path| {
        client.call_to_end("docker_compose_up", json!({ "files": [path], "dry_run": true })).status != "success"
    });
    bench.record(
        &format!("Compose projects of {} that need a prompt", projects.len()),
        "projects",
        stopped.count() as f64,
        None,
        None,
    );
}
