//! `canonry audit` on files, folders and standard input.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Run, canonry, shared};

const TAG: &str = r#"<link rel="canonical" href="https://www.example.test/a/">"#;
const POLICY: &str = "site.url = 'https://www.example.test'\npath.trailing_slash = 'add'";

fn page(head: &str) -> String {
    format!("<!DOCTYPE html>\n<head>\n<title>Año</title>\n{head}\n</head>\n<body>\n")
}

fn broken() -> String {
    page(&format!("  <img src=\"pixel.gif\">\n{TAG}"))
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn audit_in(folder: &TempDir, arguments: &str) -> Run {
    let arguments: Vec<_> = ["audit"].into_iter().chain(arguments.split(' ')).collect();
    canonry(folder.path(), &arguments, "")
}

fn audit_stdin(arguments: &[&str], html: impl AsRef<[u8]>) -> Run {
    canonry(folder(&[]).path(), &[&["audit", "-"], arguments].concat(), html)
}

fn rules(page: &Value) -> Vec<&str> {
    page["findings"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap()).collect()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_finding_reads_like_a_compilers() {
    let run = audit_in(&folder(&[("a.html", &broken()), ("b.html", &page(""))]), "a.html b.html");
    assert_eq!((run.code, &*run.stderr), (1, "Checked 2 pages: 1 high, 1 medium.\n"));
    assert_eq!(
        run.stdout,
        r#"high[META-OUTSIDE-HEAD]: the canonical tag lands outside the head: <img src="pixel.gif"> ends the head early
 --> a.html:4:3
  |
4 |   <img src="pixel.gif">
  |   ^^^^^^^^^^^^^^^^^^^^^
  |
  = help: Move whatever ends the head into the body, or put the metadata before it.

medium[CANONICAL-MISSING]: the page has no canonical tag or Link header
--> b.html
 = help: Add <link rel="canonical" href="…"> to the head, or set html.mode = "inject".

"#
    );
}

#[test]
fn json_has_the_metadata_and_what_closed_the_head() {
    let found =
        audit_stdin(&["--format", "json", "--url", "https://www.example.test/a/"], broken())
            .json()
            .remove(0);
    assert_eq!(
        (&found["page"], rules(&found)),
        (&json!("https://www.example.test/a/"), vec!["META-OUTSIDE-HEAD"])
    );
    assert_eq!(
        found["head_closed_by"],
        json!({"kind": "element", "name": "img", "offset": broken().find("<img")})
    );
    assert_eq!(
        found["metadata"],
        json!([
            {"kind": "title", "value": "Año", "in_head": true},
            {"kind": "canonical", "value": "https://www.example.test/a/", "in_head": false},
        ])
    );
}

#[test]
fn csv_cells_never_run_as_formulas() {
    let folder = folder(&[("=a.html", &page(&format!("@SUM(A)\n{TAG}")))]);
    let run = audit_in(&folder, "--format csv =a.html");
    let rows: Vec<_> = csv::Reader::from_reader(run.stdout.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        [0, 1, 4, 6].map(|column| &rows[0][column]),
        ["'=a.html", "META-OUTSIDE-HEAD", "4", "'@SUM(A)"]
    );
}

#[test]
fn fail_on_moves_the_exit_status() {
    let (low, medium) = (page("<link rel=canonical href=/a/>"), page(""));
    for (html, arguments, code) in [
        (&low, &[][..], 0),
        (&low, &["--fail-on", "low"], 1),
        (&medium, &[], 1),
        (&medium, &["--fail-on", "HIGH"], 0),
        (&broken(), &["--fail-on", "never"], 0),
        (&"<p>A fragment".to_owned(), &["--fail-on", "info"], 0),
    ] {
        assert_eq!(audit_stdin(arguments, html).code, code, "{html} {arguments:?}");
    }
}

#[test]
fn a_folder_is_the_root_of_the_site() {
    let (good, hidden) = (page(TAG), page(""));
    let folder = folder(&[
        ("policy.toml", POLICY),
        ("out/a/index.html", &good),
        ("out/b c.HTM", &good),
        ("out/.cache/c.html", &hidden),
        ("out/notes.txt", &hidden),
    ]);
    let pages = audit_in(&folder, "--config policy.toml --format json out").json();
    let found: Vec<_> =
        pages.iter().map(|page| (page["page"].as_str().unwrap(), rules(page))).collect();
    assert_eq!(
        found,
        [
            ("out/a/index.html", vec![]),
            ("out/b c.HTM", vec!["CANONICAL-OTHER-PAGE", "URL-NOT-PLAIN"])
        ]
    );
    let pages = audit_in(&folder, "--url https://www.example.test/docs --format json out").json();
    assert_eq!(pages[0]["page"], "https://www.example.test/docs/a/");
}

#[test]
fn an_unreadable_file_is_named_and_the_rest_go_on() {
    let folder = folder(&[("good.html", &page(TAG)), ("empty/a.txt", "")]);
    fs::write(folder.path().join("packed.html"), [0x1f, 0x8b, 8]).unwrap();
    let run = audit_in(&folder, "--format json gone.html packed.html empty good.html");
    assert_eq!((run.code, run.json().len()), (2, 1));
    for complaint in
        ["cannot read gone.html", "packed.html: it is compressed", "empty: the folder has no"]
    {
        assert!(run.stderr.contains(complaint), "{}", run.stderr);
    }
}

#[test]
fn every_way_of_saving_a_file_reads_the_same() {
    let html = broken();
    let marked = format!("\u{feff}{html}");
    let japanese = html.replace("<title>Año", "<meta charset=iso-2022-jp><title>日本");
    for (bytes, title, culprit) in [
        (marked.clone().into_bytes(), "Año", &b"<img"[..]),
        (html.replace('\n', "\r\n").into_bytes(), "Año", b"<img"),
        (encoding_rs::WINDOWS_1252.encode(&html).0.into_owned(), "Año", b"<img"),
        (encoding_rs::ISO_2022_JP.encode(&japanese).0.into_owned(), "日本", b"<img"),
        (utf16(&marked, u16::to_le_bytes), "Año", b"<\0i\0"),
        (utf16(&marked, u16::to_be_bytes), "Año", b"\0<\0i"),
    ] {
        let found = audit_stdin(&["--format", "json"], &bytes).json().remove(0);
        assert_eq!(
            (&found["metadata"][0]["value"], rules(&found)),
            (&json!(title), vec!["META-OUTSIDE-HEAD"])
        );
        assert_eq!(
            (&found["findings"][0]["line"], &found["findings"][0]["column"]),
            (&json!(4), &json!(3))
        );
        assert!(
            bytes[found["head_closed_by"]["offset"].as_u64().unwrap() as usize..]
                .starts_with(culprit)
        );
    }
}

#[test]
fn fix_prints_the_repaired_page_in_its_own_charset() {
    let (broken, mended) = (
        broken().replace('ñ', "n"),
        page(&format!("  {TAG}<img src=\"pixel.gif\">\n")).replace('ñ', "n"),
    );
    let run = audit_stdin(&["--fix"], &broken);
    assert_eq!((run.code, &run.stdout), (0, &mended));
    assert!(run.stderr.contains("repaired in the output"), "{}", run.stderr);
    let marked = |html: &str| utf16(&format!("\u{feff}{html}"), u16::to_le_bytes);
    let fixed = audit_stdin(&["--fix"], marked(&broken)).stdout;
    assert_eq!(fixed, String::from_utf8_lossy(&marked(&mended)));
    let unmarked = audit_stdin(&["--fix"], utf16(&broken, u16::to_le_bytes));
    assert!(unmarked.code == 2 && unmarked.stderr.contains("without a byte order mark"));

    let with_address = audit_stdin(&["--fix", "--url", "https://www.example.test/a/"], page(""));
    assert_eq!(with_address.stdout, page("").replace("</head>", &format!("{TAG}</head>")));
    let without = audit_stdin(&["--fix"], page(""));
    assert_eq!((without.code, without.stdout), (1, page("")));
}

#[test]
fn contradictory_arguments_are_refused() {
    let folder = folder(&[("a.html", ""), ("policy.toml", POLICY)]);
    for (arguments, complaint) in [
        ("--fix a.html a.html", "one target"),
        ("--fix .", "is a folder"),
        ("--url /a/ a.html", "not an absolute URL"),
        ("--config policy.toml --url https://other.test/ a.html", "no site at other.test"),
    ] {
        let run = audit_in(&folder, arguments);
        assert!(run.code == 2 && run.stderr.contains(complaint), "{}", run.stderr);
    }
}

/// The reference cases in which canonry lists more tags in the body than a browser keeps. A
/// `<frameset>` in the body replaces that body, and so discards its tags.
const FRAMESET_REPLACES_BODY: [&str; 9] = [
    "pending-spec-changes-0",
    "tests19-45",
    "tests19-47",
    "tests19-73",
    "tests19-79",
    "tests6-47",
    "tests6-49",
    "tests6-51",
    "webkit01-50",
];
/// The same, where a tag is MathML rather than HTML because it stands in an `<mglyph>`.
const TAG_IN_MGLYPH: [&str; 4] = ["tests10-41", "tests10-43", "tests10-47", "tests10-49"];

#[test]
#[ignore = "needs ../shared"]
fn the_reference_verdicts_hold() {
    let mut differing = BTreeSet::new();
    for file in ["named", "generated", "html5lib"] {
        let cases = fs::read_to_string(shared(&format!("head/{file}.jsonl"))).unwrap();
        let cases: Vec<Value> =
            cases.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let folder = folder(&[]);
        for (index, case) in cases.iter().enumerate() {
            fs::write(
                folder.path().join(format!("{index:04}.html")),
                case["html"].as_str().unwrap(),
            )
            .unwrap();
        }
        let pages = audit_in(&folder, "--format json .").json();
        assert_eq!(pages.len(), cases.len());
        for (mut page, case) in pages.into_iter().zip(&cases) {
            assert!(!rules(&page).contains(&"PAGE-UNCHECKED"), "{}", case["html"]);
            if page["head_closed_by"]["kind"] == "text" {
                page["head_closed_by"]["offset"] = Value::Null;
            }
            let head = |it: &Value| {
                let entries =
                    it["metadata"].as_array().unwrap().iter().filter(|it| it["in_head"] == true);
                (entries.cloned().collect::<Vec<_>>(), it["head_closed_by"].clone())
            };
            assert_eq!(head(&page), head(case), "{}", case["html"]);
            if page["metadata"] != case["metadata"] {
                differing.insert(format!("{file}/{}", case["name"].as_str().unwrap_or_default()));
            }
        }
    }
    let known = FRAMESET_REPLACES_BODY.iter().chain(&TAG_IN_MGLYPH);
    assert_eq!(differing, known.map(|name| format!("html5lib/{name}")).collect());
}
