//! `verify`, as a script that was written for `elsium verify` calls it.

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, draft, proof, signer, vector};

fn verify(scratch: &Scratch, name: &str, flags: &str) -> Ran {
    let mut command = scratch.command(&format!("verify --trust-roots roots.json {flags}"));
    command.arg(vector(name)).output().unwrap().into()
}

#[test]
fn every_recorded_proof_gets_its_expected_verdict_from_its_file() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(vector("proofs.expected.json")).unwrap()).unwrap();

    let ran = verify(&Scratch::new(), "proofs", "--json");

    assert_eq!((ran.code, ran.out.lines().count()), (Some(1), expected.as_object().unwrap().len()));
    for line in ran.out.lines() {
        let got: Value = serde_json::from_str(line).unwrap();
        let name =
            got["place"].as_str().unwrap().rsplit('/').next().unwrap().trim_end_matches(":1");
        for field in ["valid", "code", "chainBrokenAt"] {
            assert_eq!(got[field], expected[name][field], "{field} of {name}");
        }
    }
}

#[test]
fn json_has_the_fields_that_elsium_writes() {
    let scratch = Scratch::new();
    let (valid, unknown) = (
        verify(&scratch, "proofs/plain.json", "--json"),
        verify(&scratch, "proofs/untrusted-key.json", "--json --quiet"),
    );

    let fields = |ran: &Ran, names: &str| {
        names.split(' ').map(|name| ran.json()[name].take()).collect::<Value>()
    };
    assert_eq!((valid.code, unknown.code), (Some(0), Some(1)));
    let wanted = json!([true, true, true, "support", "1.2.0", 6, null]);
    assert_eq!(
        fields(&valid, "valid signatureValid chainValid agentId agentVersion eventCount code"),
        wanted
    );
    assert_eq!(valid.json()["events"]["tool.call"], 2);
    assert_eq!(
        fields(&unknown, "valid signatureValid chainValid code"),
        json!([false, false, true, "unknownKey"])
    );
}

#[test]
fn a_public_key_is_its_text_or_its_path_and_fits_any_key_id() {
    let scratch = Scratch::new();
    let mut proof = proof("a", &["search"]);
    proof["signature"]["keyId"] = json!("renamed");
    scratch.write("proof.json", proof.to_string());
    let pem = signer().trust_root()["publicKey"].as_str().unwrap().to_owned();
    scratch.write("agent.pub", &pem);

    for key in [&pem, "agent.pub"] {
        let ran =
            Ran::from(scratch.command("verify proof.json --public-key").arg(key).output().unwrap());
        assert!(
            ran.code == Some(0)
                && ran.out.contains("✓ Signature valid")
                && ran.out.contains("✓ Hash chain intact"),
            "{ran:?}"
        );
    }
    let keyless = scratch.run("verify proof.json");
    assert!(keyless.code == Some(2) && keyless.err.contains("--public-key"), "{keyless:?}");
}

#[test]
fn of_many_proofs_the_invalid_ones_are_listed_and_counted_by_cause() {
    let ran = verify(&Scratch::new(), "example/doctored.jsonl", "");

    let lines: Vec<_> = ran.out.lines().collect();
    assert!(lines[0].contains("doctored.jsonl:98 brokenChain"), "{ran:?}");
    let summary = [
        "100 proofs: 97 valid, 3 invalid",
        "  3 brokenChain: events differ from what was hashed; this may be tampering",
    ];
    assert_eq!((ran.code, &lines[3..]), (Some(1), &summary[..]));
}

#[test]
fn quiet_answers_with_the_exit_code_alone() {
    let scratch = Scratch::new();
    for (name, code) in [("proofs/plain.json", 0), ("proofs/tool-renamed.json", 1)] {
        let ran = verify(&scratch, name, "--quiet");
        assert_eq!((ran.code, ran.out + &ran.err), (Some(code), String::new()));
    }
}

#[test]
fn nothing_to_verify_is_not_valid() {
    let scratch = Scratch::new();
    scratch.write("empty.jsonl", "\n");

    let ran = scratch.run("verify --trust-roots roots.json --json empty.jsonl");

    assert_eq!((ran.code, ran.json()["code"].take()), (Some(1), json!("malformed")));
}

#[test]
fn a_public_key_takes_the_place_of_the_trust_roots() {
    let scratch = Scratch::new();
    let other = shadowplan::proof::Signer::new("test", [9; 32]);
    scratch.write("other.pem", other.trust_root()["publicKey"].as_str().unwrap());
    scratch.write("ours.json", proof("ours", &[]).to_string());
    scratch.write("theirs.json", other.sign(&draft("theirs", &[])).to_string());

    let code = |file| {
        scratch.run(&format!("verify {file} --trust-roots roots.json --public-key other.pem")).code
    };

    assert_eq!([code("ours.json"), code("theirs.json")], [Some(1), Some(0)]);
}

#[test]
fn a_bound_of_a_key_that_is_given_in_seconds_is_refused() {
    let scratch = Scratch::new();
    for bound in ["notBefore", "notAfter"] {
        let mut root = signer().trust_root();
        root[bound] = json!(1_767_225_600);
        scratch.write("roots.json", format!("{:#}", json!([root])));

        let ran = verify(&scratch, "proofs/plain.json", "");

        assert!(ran.code == Some(2) && ran.err.contains("in milliseconds"), "{ran:?}");
    }
}
