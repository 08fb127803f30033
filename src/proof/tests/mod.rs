//! Verification against independent references: ElsiumAI's own proofs, Node.js and `ed25519-dalek`.

mod canonical;
mod signatures;
mod tampering;
mod vectors;

use std::io::{Seek, Write};
use std::process::Command;

/// What the JavaScript function `answer` returns for each of `lines`.
fn ask_node(answer: &str, lines: &[String]) -> Vec<String> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(lines.join("\n").as_bytes()).and_then(|()| input.rewind()).unwrap();
    let script =
        format!(r"console.log(fs.readFileSync(0, 'utf8').split('\n').map({answer}).join('\n'))");
    let output = Command::new("node").args(["-e", &script]).stdin(input).output();
    let output = output.expect("this test needs Node.js");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answers: Vec<_> =
        String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect();
    assert_eq!(answers.len(), lines.len());
    answers
}
