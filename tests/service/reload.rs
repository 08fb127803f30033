//! Policies and keys that change while the service runs.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use shadowplan::proof::Signer;

use crate::harness::{Instance, Site, broker, eventually, is_caught_up, totals};
use crate::support::{ALLOW_ALL, EGRESS_ONLY, EVERY_TOOL, draft, signer};
use crate::traffic;

#[track_caller]
fn settles_on_the_plan(instance: &Instance, plan: &Value) {
    instance.status_when(|status| is_caught_up(status) && totals(status) == totals(plan));
}

#[test]
fn candidates_and_the_baseline_can_be_added_edited_broken_and_removed() {
    let mut site = Site::new(broker(), 2);
    traffic::with_three_candidates(&mut site);
    let records = traffic::mixed(20, 120);
    broker().produce(&site.topic, records.clone());
    let instance = site.start();
    let first = instance.caught_up();

    site.candidate("added", &EVERY_TOOL.replace("tool:*", "tool:crm_*"));
    site.candidate("relaxed", &EVERY_TOOL.replace("tool:*", "tool:search"));
    settles_on_the_plan(&instance, &site.plan(&records));
    let live_denials = instance.metric(r#"shadowplan_newly_denied_total{candidate="added"}"#);
    assert_eq!(live_denials, Some(0.0), "backfill is not live work");

    let good = instance.status();
    site.candidate("broad", "kind: flow\nrulez: []\n");
    let broken = instance.status_when(|status| status["reloadError"].is_string());
    assert!(broken["reloadError"].as_str().unwrap().contains("broad.yaml:2: unknown key `rulez`"));
    assert_eq!(totals(&broken), totals(&good));

    site.candidate("broad", &format!("# Only a comment differs.\n{EVERY_TOOL}"));
    let mended = instance.status_when(|status| status["reloadError"].is_null());
    assert_eq!(mended["candidates"][1]["fingerprint"], first["candidates"][0]["fingerprint"]);

    std::fs::remove_file(site.scratch.path("candidates/added.yaml")).unwrap();
    site.scratch.write("baseline.yaml", ALLOW_ALL);
    settles_on_the_plan(&instance, &site.plan(&records));
    assert!(!instance.get("/metrics").1.contains("added"));
}

#[test]
fn a_baseline_that_was_configured_but_not_loaded_is_an_error_until_a_restart() {
    let mut site = Site::new(broker(), 1);
    site.candidate("broad", EVERY_TOOL);
    let instance = site.start();

    site.configure(|config| config["baseline"] = json!("baseline.yaml"));
    let status = instance.status_when(|status| status["reloadError"].is_string());
    assert!(status["reloadError"].to_string().contains("restart the service"));
    assert_eq!(
        status["candidates"][0]["assessment"]["causes"].to_string().matches("reloadFailed").count(),
        1
    );

    site.candidate("added", EGRESS_ONLY);
    instance
        .status_when(|it| it["candidates"][0]["name"] == "added" && it["reloadError"].is_string());

    site.configure(|config| {
        config["baseline"].take();
        config["http"] = json!({ "seriesBudget": 10 });
    });
    instance.status_when(|status| status["reloadError"].is_null());
}

#[test]
fn a_configmap_swap_and_sighup_both_reload() {
    let site = Site::new(broker(), 1);
    let path = |name: &str| site.scratch.path(&format!("candidates/{name}"));
    site.scratch.write("candidates/..first/policy.yaml", EGRESS_ONLY);
    site.scratch.write("candidates/..second/policy.yaml", EVERY_TOOL);
    symlink("..first", path("..data")).unwrap();
    symlink("..data/policy.yaml", path("policy.yaml")).unwrap();
    broker().produce(&site.topic, traffic::plain("run", 5, "lookup_order"));
    let instance = site.start();
    assert_eq!(instance.caught_up()["candidates"][0]["total"]["denied"], 0);

    symlink("..second", path("..data_tmp")).unwrap();
    std::fs::rename(path("..data_tmp"), path("..data")).unwrap();
    instance.status_when(|status| status["candidates"][0]["total"]["denied"] == 5);

    let loads = || instance.log().matches("loaded 1 candidate").count();
    let before = loads();
    instance.signal("HUP");
    eventually(|| (loads() > before).then_some(()).ok_or(instance.log()));
    assert_eq!(instance.caught_up()["candidates"][0]["total"]["runs"], 5);
}

#[test]
fn adding_a_missing_key_or_removing_a_stolen_one_recounts() {
    let site = Site::new(broker(), 2);
    site.candidate("broad", EVERY_TOOL);
    let (other, spare) = (Signer::new("other", [8; 32]), Signer::new("spare", [9; 32]));
    let trust = |signers: &[&Signer]| {
        site.scratch.write(
            "roots.json",
            signers.iter().map(|it| it.trust_root()).collect::<Value>().to_string(),
        )
    };
    trust(&[&signer()]);
    let mut records = traffic::plain("ours", 20, "a");
    records
        .extend((0..10).map(|index| other.sign(&draft(&format!("theirs-{index}"), &["a"])).into()));
    broker().produce(&site.topic, records.clone());
    let instance = site.start();
    assert_eq!(instance.caught_up()["evidence"]["rejectedByCode"], json!({ "unknownKey": 10 }));

    trust(&[&signer(), &other]);
    instance.status_when(|status| is_caught_up(status) && status["evidence"]["verified"] == 30);

    // A key that no record has used yet changes nothing, so nothing is read again.
    let backfilled = || instance.metric("shadowplan_backfilled_records_total").unwrap();
    let before = backfilled();
    trust(&[&signer(), &other, &spare]);
    records.extend([records[25].clone(), spare.sign(&draft("rotated", &["a"])).into()]);
    eventually(|| {
        let loaded = "loaded 1 candidate, no baseline and 3 keys";
        instance.log().contains(loaded).then_some(()).ok_or(instance.log())
    });
    broker().produce(&site.topic, records[30..].to_vec());
    settles_on_the_plan(&instance, &site.plan(&records));
    assert_eq!(backfilled(), before);

    trust(&[&other, &spare]);
    settles_on_the_plan(&instance, &site.plan(&records));
    assert_eq!(instance.status()["evidence"]["verified"], 11);
}
