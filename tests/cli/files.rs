//! Folders, files that cannot be read, and limits. The forms of one file are tested beside the
//! splitter.

use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const PLAN: &str = "plan --trust-roots roots.json --format json";

fn rejected(plan: &Value) -> Vec<String> {
    let text = |record: &Value| {
        format!("{} {}", record["place"].as_str().unwrap(), record["code"].as_str().unwrap())
    };
    let mut rejected: Vec<_> =
        plan["rejectedRecords"].as_array().unwrap().iter().map(text).collect();
    rejected.sort();
    rejected
}

#[test]
fn a_folder_is_read_to_any_depth_in_name_order_without_its_hidden_files() {
    let scratch = Scratch::new();
    for name in ["b.json", "a/z.json", "a/deep/y.txt", "c.json", ".draft.json", ".git/x.json"] {
        scratch.write(&format!("store/{name}"), proof(name, &[]).to_string());
    }
    symlink(
        scratch.write("elsewhere", proof("linked", &[]).to_string()),
        scratch.path("store/d.json"),
    )
    .unwrap();
    symlink("nowhere", scratch.path("store/.#lock")).unwrap();

    let ran = scratch.run("verify --trust-roots roots.json --json store");

    let ids =
        ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["proofId"].take());
    assert_eq!(
        ids.collect::<Value>(),
        json!(["a/deep/y.txt", "a/z.json", "b.json", "c.json", "linked"])
    );
}

#[test]
fn whatever_cannot_be_read_in_a_folder_is_named_and_makes_the_plan_incomplete() {
    let scratch = Scratch::new();
    let packed = zstd::encode_all(json_lines([proof("b", &[])]).as_bytes(), 1).unwrap();
    scratch.write("store/cut.zst", &packed[..packed.len() - 9]);
    scratch.write("store/empty.json", "");
    scratch.write("store/good.json", proof("a", &[]).to_string());
    scratch.write("store/quiet.jsonl", "");
    symlink("nowhere", scratch.path("store/dangling.json")).unwrap();
    symlink(".", scratch.path("store/loop")).unwrap();
    assert!(Command::new("mkfifo").arg(scratch.path("store/pipe")).status().unwrap().success());

    let ran = scratch.run(&format!("{PLAN} store"));

    let plan = ran.json();
    assert_eq!(
        (ran.code, &plan["complete"], &plan["evidence"]["verified"]),
        (Some(3), &json!(false), &json!(1))
    );
    let names = ["cut.zst", "dangling.json", "empty.json", "loop", "pipe"];
    assert_eq!(rejected(&plan), names.map(|name| format!("store/{name}:1 malformed")));
}

#[test]
fn a_missing_path_stops_the_plan_before_it_starts() {
    let scratch = Scratch::new();
    scratch.write("egress.yaml", EGRESS_ONLY);
    scratch.write("runs.jsonl", json_lines([proof("a", &["send_mail"])]));

    let ran = scratch.run(
        "plan --trust-roots roots.json --candidate egress.yaml --format jsonl runs.jsonl absent",
    );

    assert!(ran.code == Some(2) && ran.out.is_empty() && ran.err.contains("absent: "), "{ran:?}");
}

#[test]
fn records_keep_their_lines_across_many_waves() {
    let scratch = Scratch::new();
    let line = json_lines([proof("a", &[])]);
    scratch.write("runs.jsonl", format!("{}junk\n{line}", line.repeat(4000)));

    let plan = Ran::from(
        scratch
            .command(&format!("{PLAN} runs.jsonl"))
            .env("RAYON_NUM_THREADS", "1")
            .output()
            .unwrap(),
    )
    .json();

    assert_eq!(
        (&plan["evidence"]["verified"], &plan["evidence"]["duplicates"]),
        (&json!(1), &json!(4000))
    );
    assert_eq!(rejected(&plan), ["runs.jsonl:4001 malformed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_each_limit_is_rejected_within_128_mib_of_memory() {
    const HUGE: u64 = 256 << 20;
    let scratch = Scratch::new();
    let huge = |start: &[u8], end: &[u8]| {
        let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
        io::copy(&mut start.chain(io::repeat(b'x').take(HUGE)).chain(end), &mut zstd).unwrap();
        zstd.finish().unwrap()
    };
    scratch
        .write("in/a.zst", huge(b"{\"text\":\"", format!("\"}}\n{}", proof("a", &[])).as_bytes()));
    scratch.write(
        "in/b.zst",
        huge(b"\x81\xa1a\xdb\x10\0\0\0", &rmp_serde::to_vec(&proof("b", &[])).unwrap()),
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&[b'x'; 1 << 20]).unwrap();
    scratch.write("in/c.gz", gzip.finish().unwrap().repeat(20));
    scratch.write("in/deep.json", format!("{{\"a\":{}}}", "[".repeat(1 << 20)));
    scratch.write("in/events.json", format!("{{\"events\":[{}0]}}", "0,".repeat(100_000)));
    scratch.write("in/lie.msgpack", b"\x81\xa6events\xdd\xff\xff\xff\xff");

    let mut capped = Command::new("sh");
    capped.args([
        "-c",
        &format!("ulimit -d 131072 && exec \"$0\" {PLAN} in"),
        env!("CARGO_BIN_EXE_shadowplan"),
    ]);
    let plan = Ran::from(
        capped.current_dir(scratch.path("")).env("RAYON_NUM_THREADS", "2").output().unwrap(),
    )
    .json();

    let too_large = ["a.zst", "b.zst", "c.gz", "deep.json", "events.json"]
        .map(|name| format!("in/{name}:1 tooLarge"));
    assert_eq!(
        rejected(&plan),
        [&too_large[..], &["in/lie.msgpack:1 malformed".to_owned()]].concat()
    );
    assert_eq!(plan["evidence"]["verified"], 2);
}

#[test]
fn settings_and_proofs_give_the_same_plan_however_they_were_saved() {
    let plan = |save: fn(&str) -> Vec<u8>| {
        let scratch = Scratch::new();
        scratch.write("roots.json", save(&format!("{:#}", json!([signer().trust_root()]))));
        scratch.write("egress.yaml", save(EGRESS_ONLY));
        scratch
            .write("config.yaml", save("trustRoots: roots.json\ncandidates:\n  - egress.yaml\n"));
        scratch.write("runs.json", save(&format!("{:#}", json!([proof("a", &["send_mail"])]))));
        let mut candidate = scratch.run("plan --config config.yaml --format json runs.json").json()
            ["candidates"][0]
            .take();
        (candidate["fingerprint"].take(), candidate["total"].take())
    };
    let clean = plan(|text| text.into());

    assert_eq!(clean.1["newlyDenied"]["runs"], 1);
    assert_eq!(plan(|text| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into()), clean);
    assert_eq!(plan(|text| text.replace("  ", "    ").into()), clean);
    assert_eq!(
        plan(|text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        clean
    );
}

#[test]
fn a_slip_in_a_settings_file_is_named_in_plain_words() {
    let scratch = Scratch::new();
    for (text, said) in [
        ("limits:\n  maxEvents: many", "config.yaml:2: expected a whole number"),
        ("limits: 5", "expected keys with values"),
        ("```yaml\nlimits: {}\n```", "remove the Markdown fence"),
        ("// ours\n{\"limits\": {}}", "a comment starts with `#`"),
        ("trustRoots:\u{a0}roots.json", "no-break space"),
    ] {
        scratch.write("config.yaml", text);
        let ran = scratch.run("plan --config config.yaml -");
        assert!(ran.code == Some(2) && ran.err.contains(said), "{ran:?}");
    }
}
