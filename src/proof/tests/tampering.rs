//! No change to anything that is signed verifies.

use serde_json::{Value, json};

use crate::proof::{Draft, Limits, Run, Signer, TrustRoots, Verifier};

fn proof_and_verifier() -> (Value, Verifier) {
    let signer = Signer::new("k1", [3; 32]);
    let events = vec![
        ("agent.input", json!({ "text": "é\n", "flags": [true, null, 0, -1.5], "empty": {} })),
        ("rag.retrieve", json!({ "docs": [{ "id": "a", "score": 0.25 }, { "id": "b" }] })),
        ("tool.call", json!({ "tool": "send_email", "isError": false })),
    ];
    let draft = Draft { proof_id: "p1".into(), agent_id: "support".into(), time_ms: 1000, events };
    let pem = signer.trust_root()["publicKey"].take();
    let roots = TrustRoots::of_public_key(pem.as_str().unwrap()).unwrap();
    (signer.sign(&draft), Verifier::new(roots, Limits::default()))
}

/// `value` with each single change that can be made to it, at any depth.
fn edits(value: &Value) -> Vec<Value> {
    let mut all = vec![
        json!(null),
        json!(true),
        json!(false),
        json!(0),
        json!(""),
        json!([]),
        json!({}),
        json!([value]),
    ];
    match value {
        Value::Number(number) => {
            all.extend([json!(number.as_f64().unwrap().next_up()), json!(number.to_string())])
        }
        Value::String(text) => all.extend([json!(text.to_uppercase()), json!(format!("{text} "))]),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let with = |middle: &[Value]| {
                    json!([&items[..index], middle, &items[index + 1..]].concat())
                };
                all.extend([with(&[]), with(&[item.clone(), item.clone()])]);
                all.extend(edits(item).into_iter().map(|edited| with(&[edited])));
            }
            all.push(items.iter().rev().cloned().collect());
        }
        Value::Object(members) => {
            let with = |key: &str, member: Option<Value>| {
                let mut members = members.clone();
                members.remove(key);
                members.extend(member.map(|member| (key.to_owned(), member)));
                Value::Object(members)
            };
            for (key, member) in members {
                all.push(with(key, None));
                all.extend(edits(member).into_iter().map(|edited| with(key, Some(edited))));
            }
            // Beside an event's own fields a new one is unsigned, and is ignored.
            if !members.contains_key("hashSelf") {
                all.extend([json!(null), json!(1)].map(|added| with("latencyMs", Some(added))));
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
    all.retain(|edited| edited != value);
    all
}

#[test]
fn no_edit_to_a_signed_value_verifies_in_either_encoding() {
    let (proof, verifier) = proof_and_verifier();
    let mut proofs = vec![proof.clone()];
    for signed in ["/version", "/proofId", "/events", "/chainHead", "/signature/value"] {
        for edited in edits(proof.pointer(signed).unwrap()) {
            proofs.push(proof.clone());
            *proofs.last_mut().unwrap().pointer_mut(signed).unwrap() = edited;
        }
    }
    assert!(proofs.len() > 400);
    for encode in [|it| serde_json::to_vec(it).unwrap(), |it| rmp_serde::to_vec(it).unwrap()] {
        let records: Vec<_> = proofs.iter().map(encode).collect();
        let batch = verifier.verify(records.iter().map(Vec::as_slice));
        for (edited, result) in proofs.iter().zip(batch.results()) {
            assert_eq!(result.is_ok(), *edited == proof, "{edited}");
        }
    }
}

#[test]
fn a_flipped_bit_is_rejected_or_changes_nothing_that_is_signed() {
    let signed = |run: Run| {
        let events = run.events().map(|it| {
            (it.sequence(), it.time_ms(), it.type_name().to_owned(), it.data().as_json().to_vec())
        });
        (run.proof_id().into_owned(), events.collect::<Vec<_>>())
    };
    let (proof, verifier) = proof_and_verifier();
    for record in [serde_json::to_vec(&proof).unwrap(), rmp_serde::to_vec(&proof).unwrap()] {
        let mut records = vec![record.clone(); 1 + record.len() * 8];
        for (bit, flipped) in records[1..].iter_mut().enumerate() {
            flipped[bit / 8] ^= 1 << (bit % 8);
        }
        let batch = verifier.verify(records.iter().map(Vec::as_slice));
        let original = signed(batch.results().next().unwrap().unwrap());
        batch.results().flatten().for_each(|run| assert_eq!(signed(run), original));
    }
}
