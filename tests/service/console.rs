//! The console of the real service, in a browser and over plain HTTP, and `explain` on a topic.

use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::browser::{Browser, ENTER, TAB};
use crate::harness::{Broker, Instance, Site, broker, eventually};
use crate::support::{EGRESS_ONLY, EVERY_TOOL, draft, proof, signer};

const GATES: &str = include_str!("../../config/examples/gates.yaml");
const MARKUP: &str = r#""><img src=x onerror=alert(1)>"#;

/// A service that has counted `proofs`, whose offsets are their places in the list.
fn serving(proofs: Vec<Value>, prepare: impl FnOnce(&mut Site)) -> (Site, Instance) {
    let mut site = Site::new(broker(), 1);
    site.candidate("egress-only", EGRESS_ONLY);
    prepare(&mut site);
    broker().produce(&site.topic, proofs);
    let instance = site.start();
    instance.caught_up();
    (site, instance)
}

fn traffic() -> Vec<Value> {
    let mut forged = proof("forged", &["send_email"]);
    forged["events"][1]["data"]["tool"] = "search".into();
    let mut proofs = vec![proof("leaky", &["crm_read", "send_email", "close_ticket"]), forged];
    proofs.extend((0..8).map(|index| proof(&format!("calm-{index}"), &["lookup_order"])));
    proofs
}

#[test]
fn a_browser_gets_from_a_count_to_its_run_and_through_the_form() {
    let mut marked_up = draft(MARKUP, &[&format!("send_{MARKUP}")]);
    marked_up.agent_id = MARKUP.to_owned();
    let (site, mut instance) = serving(traffic(), |site| {
        site.candidate("every-tool", EVERY_TOOL);
        site.candidate("newsroom", GATES);
    });
    let browser = Browser::start();
    let fits_a_phone = || {
        browser.resize(360, 640);
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow), 0, "{}", browser.evaluate("location.href"));
        browser.resize(1280, 500);
    };

    browser.open(&instance.url);
    browser.sees(".tiles b", "9");
    fits_a_phone();
    browser.click("a[aria-label='1 run newly denied']");
    browser.sees("h1", "egress-only");
    browser.sees("#newlyDenied", "1 decision in 1 of 9 runs");
    fits_a_phone();
    browser.click("#newlyDenied .scroll a");
    browser.sees("h1", "leaky");
    browser.sees(".verdict h2", "Would have been stopped at step 2, tool:send_email");
    browser.sees(".story", "step 0, rag:unknown: this step makes the context untrusted");
    browser.sees(".story", "Already run\n\ntool:crm_read");
    browser.sees(".changed", "Newly denied");
    fits_a_phone();
    browser.click("option[value=every-tool]");
    browser.click("form button");
    browser.sees(".verdict h2", "stopped at step 1, tool:crm_read");
    browser.click(".timeline thead a");
    browser.sees(".notice.good", "without tool:lookup_order, 1 of 9 runs");

    browser.click("nav a[href=rejected]");
    fits_a_phone();
    browser.click("#brokenChain a");
    browser.sees(".verdict", "this may be tampering");

    // The form, by keyboard alone: past the four links of the header, to the first field.
    browser.click("nav a[href=ask]");
    browser.sees("h1", "Would this be allowed?");
    browser.press(&format!("{}desk{TAB}edit_page{TAB}editor{ENTER}", TAB.repeat(5)));
    browser.sees(".answer .badge", "Allowed after a human approves");
    fits_a_phone();
    browser.press(&format!("{}x{ENTER}", TAB.repeat(7)));
    browser.sees(".answer .badge", "Blocked");

    // A refresh keeps the focus and the scroll position, and markup stays text.
    browser.open(&instance.url);
    let position = "[document.activeElement.textContent, scrollY]";
    browser.evaluate("document.querySelector('.candidate:last-of-type h3 a').focus()");
    let before = browser.evaluate(position);
    assert!(before[0] == "newsroom" && before[1].as_f64() > Some(0.0), "{before}");
    broker().produce(&site.topic, [signer().sign(&marked_up)]);
    browser.sees(".tiles b", "10");
    assert_eq!(browser.evaluate("document.activeElement.textContent"), before[0]);
    assert!(browser.evaluate("scrollY").as_f64() > Some(0.0));
    for page in [format!("runs/{}/0/10", site.topic), "candidates/egress-only".to_owned()] {
        browser.open(&format!("{}/{page}", instance.url));
        browser.sees("main", &format!("tool:send_{MARKUP}"));
        assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0);
    }
    assert_eq!(browser.complaints(), json!([]));

    instance.stop();
    browser.sees("#stale", "out of date");
}

#[test]
fn a_browser_is_told_of_a_broken_file_an_outage_and_counts_that_lack_their_history() {
    let broker = Broker::private();
    let site = Site::new(&broker, 1);
    site.candidate("egress-only", EGRESS_ONLY);
    broker.produce(&site.topic, traffic());
    let instance = site.start();
    instance.caught_up();
    let browser = Browser::start();
    browser.open(&instance.url);

    site.candidate("every-tool", "kind: flwo");
    browser
        .sees(".caveats .caution", "the last good files stay in use: candidates/every-tool.yaml:1");

    // With the broker away, the mended candidate's backfill cannot get anywhere.
    broker.script(&["stop"]);
    site.candidate("every-tool", EVERY_TOOL);
    browser.sees(".caveats .bad", "these figures may be out of date");
    browser.sees(".candidate:last-of-type .backfill", "cover 0 of 10 earlier records");
    browser.click(".candidate:last-of-type h3 a");
    browser.sees(".verdict .backfill", "cover 0 of 10 earlier records");
}

#[test]
fn the_form_is_offered_once_there_are_gates_and_reaches_those_inside_an_all() {
    let (site, instance) = serving(Vec::new(), |_| {});
    let has_tab = || instance.get("/").1.contains(r#"href="ask""#);
    assert!(!has_tab());

    site.candidate("parts/newsroom", GATES);
    site.candidate("both", "kind: all\nof: [egress-only.yaml, parts/newsroom.yaml]");
    eventually(|| has_tab().then_some(()).ok_or(instance.log()));

    let (_, text) = instance.get("/ask?configuration=desk&tool=edit_page&user=editor");
    for part in ["Candidate both/newsroom", "Allowed after a human approves"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn a_run_that_retention_removed_is_said_to_be_gone() {
    let (site, instance) = serving(traffic(), |_| {});
    let page = format!("/runs/{}/0/0?candidate=egress-only", site.topic);
    assert_eq!(instance.get(&page).0, 200);

    let mut start = TopicPartitionList::new();
    start.add_partition_offset(&site.topic, 0, Offset::Offset(1)).unwrap();
    pollster::block_on(broker().admin().delete_records(&start, &AdminOptions::new())).unwrap();

    let (status, text) = instance.get(&page);
    assert!(status == 404 && text.contains("retention has removed the run"), "{text}");
}

#[test]
fn a_long_run_shows_its_start_and_its_changes() {
    let tools = [vec!["search"; 1000], vec!["send_email"]].concat();
    let (site, instance) = serving(vec![proof("long", &tools)], |_| {});

    let (_, text) = instance.get(&format!("/runs/{}/0/0", site.topic));

    for part in ["(1,000 times)", ">1001</td>", "Left out: 751 later steps"] {
        assert!(text.contains(part), "{part}");
    }
}

#[test]
fn a_record_of_another_topic_is_not_shown() {
    let (_site, instance) = serving(traffic(), |_| {});
    let other = broker().topic(1);
    broker().produce(&other, [proof("private", &[])]);

    assert_eq!(instance.get(&format!("/runs/{other}/0/0")).0, 404);
}

#[test]
fn a_misspelt_candidate_or_window_gets_a_page_that_names_the_right_ones() {
    let (_site, instance) = serving(Vec::new(), |_| {});
    for (page, hint) in [
        ("/candidates/egres-only", "did you mean <code>egress-only</code>?"),
        ("/?window=2h", "the windows are 5m, 1h, 24h, 7d"),
    ] {
        let (status, text) = instance.get(page);
        assert!(status == 404 && text.contains(hint), "{text}");
    }
}

#[test]
fn every_page_needs_the_token_and_forbids_outside_content() {
    let mut site = Site::new(broker(), 1);
    site.candidate("egress-only", EGRESS_ONLY);
    site.scratch.write("token", "sesame");
    site.configure(|config| config["http"] = json!({ "token": { "file": "token" } }));
    broker().produce(&site.topic, traffic());
    let instance = site.start();
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();

    let run = format!("/runs/{}/0/0", site.topic);
    for page in ["/", "/candidates/egress-only", &run, "/rejected", "/ask"] {
        let request =
            || client.get(format!("{}{page}", instance.url)).basic_auth("", Some("sesame"));
        assert_eq!(instance.get(page).0, 401, "{page}");
        assert_eq!(request().header("host", "other.example").send().unwrap().status(), 403);
        let answer = request().send().unwrap();
        assert_eq!(answer.status(), 200, "{page}");
        let policy = answer.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
}

#[test]
fn explain_finds_a_run_in_a_topic_by_its_place_or_its_id() {
    let site = Site::new(broker(), 1);
    site.candidate("egress-only", EGRESS_ONLY);
    broker().produce(&site.topic, traffic());
    let explain =
        |rest: &str| site.scratch.run(&format!("explain --config shadowplan.yaml {rest}"));

    let by_place = explain(&format!("--run {}/0/0", site.topic));
    assert!(by_place.out.contains("stopped at step 2, `tool:send_email`"), "{by_place:?}");
    assert_eq!(explain("--run leaky --since 1h").out, by_place.out);

    let too_early = explain("--run leaky --until 1h");
    assert!(too_early.code == Some(2) && too_early.err.contains("not among"), "{too_early:?}");
    let gone = explain(&format!("--run {}/0/99", site.topic));
    assert!(gone.code == Some(2) && gone.err.contains("retention"), "{gone:?}");
}
