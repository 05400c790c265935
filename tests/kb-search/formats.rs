//! Each kind of document is found by its words, and a bad one costs nothing but itself.

mod passages;
mod samples;

use samples::Page;
use toolrack_tests::{Answer, Client, Scratch, eventually, json};

use crate::library::Calls;

fn index(scratch: &Scratch) -> Client {
    let mut kb = scratch.config("[kb]\nmodel = \"none\"").start("kb-search");
    kb.add(json!({ "path": "." }));
    kb
}

#[track_caller]
fn best(kb: &mut Client, query: &str, source: &str) -> Answer {
    let answer = kb.search(json!({ "query": query, "search_mode": "keywords", "top_n": 1 }));
    assert_eq!(answer.metadata["hits"][0]["source"], source, "{}", answer.text);
    answer
}

#[test]
fn a_pdf_is_cited_by_page_and_bookmark_with_its_lines_joined() {
    let scratch = Scratch::new();
    let pages =
        [Page::Text("Preface"), Page::Picture, Page::Text("上线计划\n交付⽇期确定以后我们再讨论部\n署方案和\0⻛险。")];
    let mut kb = index(scratch.write("plan.pdf", samples::pdf(&pages, "上线计划", "")));
    best(&mut kb, "日期", "plan.pdf")
        .says("page 3")
        .says("上线计划")
        .says("交付日期确定以后我们再讨论部署方案和")
        .says("风险");
    kb.settle().says("plan.pdf").says("mainly pictures (OCR the file to search them): 2");
}

#[test]
fn a_page_can_be_read_by_its_number_and_its_files_name() {
    let scratch = Scratch::new();
    let pages = [Page::Text("Preface"), Page::Picture, Page::Text("Steps"), Page::Text("Index")];
    let mut kb = index(scratch.write("papers/plan.pdf", samples::pdf(&pages, "", "")));
    let mut read = |page| kb.call("kb_read", json!({ "document_id": "plan.pdf", "page": page }));
    read(3).ok().says("page 3]\nSteps").omits("Preface").omits("Index");
    read(2).failed("invalid_argument").says("no text on a page 2");
    kb.call("kb_remove", json!({ "document_id": "plan.pdf" })).failed("not_found");
}

#[test]
fn a_pdfs_bullets_statements_and_hyphenated_names_read_as_written() {
    let scratch = Scratch::new();
    let text = "It sends a Request-\nVote to each of them\n\u{f0b7} first it runs a();\nthen b();";
    let mut kb = index(scratch.write("a.pdf", samples::pdf(&[Page::Text(text)], "", "")));
    best(&mut kb, "vote", "a.pdf").says("Request-Vote to each of them\n• first it runs a();\nthen b();");
}

#[test]
fn a_pdfs_accents_join_their_letters_and_its_shell_signs_do_not() {
    let scratch = Scratch::new();
    let text = "~user/bin\n^D ends it\n`make`\nM¨obius, ´Ecole, na¨ıve, it´s";
    let mut kb = index(scratch.write("a.pdf", samples::pdf(&[Page::Text(text)], "", "")));
    best(&mut kb, "möbius", "a.pdf").says("~user/bin\n^D ends it\n`make`\nMöbius, École, naïve, it´s");
}

#[test]
fn a_pdfs_turned_pages_and_its_stamps_are_read() {
    let scratch = Scratch::new();
    let plain = String::from_utf8(samples::pdf(&[Page::Text("first line\nsecond line")], "", "")).unwrap();
    // The bookmark, object 8, doubles as the stamp.
    let plain = plain.replace("/Parent 7 0 R", "/Subtype /Stamp /Contents (Approved) /Rect [0 0 9 9]");
    for (name, keys) in [("90.pdf", "/Rotate 90"), ("180.pdf", "/Rotate 180"), ("stamped.pdf", "/Annots [8 0 R]")] {
        scratch.write(name, plain.replace("/MediaBox", &format!("{keys} /MediaBox")));
    }
    let unseen = plain.replace("/MediaBox", "/Annots [8 0 R] /MediaBox").replace("/Contents (", "/F 32 /Contents (");
    let mut kb = index(scratch.write("unseen.pdf", unseen));
    for name in ["90.pdf", "180.pdf", "unseen.pdf"] {
        kb.call("kb_read", json!({ "document_id": name })).ok().says("first line\nsecond line").omits("Approved");
    }
    best(&mut kb, "approved", "stamped.pdf").says("second line");
}

#[test]
fn a_pdfs_listings_keep_their_lines_and_its_contents_lose_their_dots() {
    let scratch = Scratch::new();
    let contents = [Page::Text("1 Setup . . . . . . . . . . 3\n2 Usage ............ 14")];
    // The font's name is all that marks it as a typewriter's.
    let listing = String::from_utf8(samples::pdf(&[Page::Text("alias dq=quilt --quiltrc\ncomplete dq")], "", ""));
    scratch.write("listing.pdf", listing.unwrap().replace("/Sample", "/A-Mono"));
    let mut kb = index(scratch.write("contents.pdf", samples::pdf(&contents, "", "")));
    best(&mut kb, "usage", "contents.pdf").says("1 Setup … 3\n2 Usage … 14");
    best(&mut kb, "quilt", "listing.pdf").says("--quiltrc\ncomplete");
}

#[test]
fn office_files_keep_their_headings_slides_and_rows() {
    let scratch = Scratch::new();
    let rows = (2..=10_500).map(|row| [format!("part{row}"), "ok".to_owned()]);
    scratch.write("stock.xlsx", samples::xlsx("库存", std::iter::once(["编号", "状态"].map(String::from)).chain(rows)));
    scratch.write("manual.docx", samples::docx("维护手册", "每月检查阀门", ["PV02", "1.6 MPa"]));
    scratch.write("pitch.pptx", samples::pptx([["Welcome", "Agenda"], ["Roadmap", "Ship the gondola"]]));
    let mut kb = index(&scratch);
    best(&mut kb, "阀门", "manual.docx").says("维护手册").says("PV02 | 1.6 MPa");
    best(&mut kb, "gondola", "pitch.pptx").says("slide 2").says("Roadmap").omits("Welcome");
    best(&mut kb, "part10500", "stock.xlsx").says("库存").says("row 10");
}

#[test]
fn a_web_page_and_a_book_give_what_a_reader_sees() {
    let scratch = Scratch::new();
    let page = "<title>Tea</title><nav>menuword</nav><script>scriptword</script><h1>Brewing</h1><h2>Oolong</h2>\
        <p>Steep <b>three</b>\n minutes &amp; pour<table><tr><td>95<td>degrees</table>";
    scratch.write("tea.html", page).write("log.epub", samples::epub(["<h1>启航</h1>", "<p>遇见信天翁</p>"], &[]));
    let mut kb = index(&scratch);
    best(&mut kb, "steep", "tea.html").says("Brewing > Oolong").says("Steep three minutes & pour").says("95 | degrees");
    best(&mut kb, "信天翁", "log.epub").says("启航");
    assert!(kb.holders("menuword scriptword").is_empty());
}

#[test]
fn bad_files_are_reported_by_name_and_the_rest_is_indexed() {
    let scratch = Scratch::new();
    let drm = [("META-INF/encryption.xml", r#"<encryption><enc:CipherReference URI="b.xhtml"/></encryption>"#)];
    let word = samples::docx("a", "b", ["c", "d"]);
    let bad_files = [
        ("scan.pdf", samples::pdf(&[Page::Picture], "Scan", ""), "OCR"),
        ("locked.pdf", samples::locked_pdf(), "encrypted"),
        ("broken.pdf", b"%PDF-1.7\nthe download stopped here".to_vec(), "corrupt"),
        ("cut.docx", word[..word.len() / 2].to_vec(), "corrupt"),
        ("swollen.docx", samples::claiming_a_gigabyte(word), "unpacks to more than 256"),
        ("bought.epub", samples::epub(["a", "b"], &drm), "encrypted"),
        ("deep.html", "<span>".repeat(400_000).into_bytes(), "nested too deeply"),
        ("huge.txt", vec![b'a'; 21 << 20], "the limit is 20"),
    ];
    for (name, bytes, _) in &bad_files {
        scratch.write(name, bytes);
    }
    let mut kb = index(scratch.write("good.pdf", samples::pdf(&[Page::Text("完好的文件")], "Good", "")));
    best(&mut kb, "完好", "good.pdf");
    let report = kb.settle().text;
    for (name, _, cause) in bad_files {
        assert!(report.lines().any(|line| line.contains(name) && line.contains(cause)), "{name}, {cause}:\n{report}");
    }
}

/// The page takes minutes to parse, so the worker is still busy when its server is killed.
#[cfg(target_os = "linux")]
#[test]
fn a_worker_has_no_keys_and_bounded_memory_and_dies_with_its_server() {
    let scratch = Scratch::new();
    scratch.config("[kb]\nmodel = \"none\"").write("slow.html", "<div>".repeat(3_000_000));
    let mut kb = Client::start(scratch.server("kb-search").env("TOOLRACK_HTTP_TOKEN", "hush"));
    kb.send_call("kb_add", json!({ "path": "slow.html" }));
    let about = |pid: &str, file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let mut worker = String::new();
    eventually("a worker is parsing", || {
        let mut pids =
            std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name().display().to_string());
        worker = pids.find(|pid| about(pid, "status").contains(&format!("PPid:\t{}\n", kb.pid()))).unwrap_or_default();
        about(&worker, "status").contains("Threads:\t3")
    });
    assert!(!about(&worker, "environ").contains("hush"));
    assert!(about(&worker, "limits").lines().any(|line| line.contains("data size") && line.contains("1073741824")));
    drop(kb);
    eventually("the worker is gone", || about(&worker, "cmdline").is_empty());
}
