use crate::support::{Scratch, vector};

#[test]
fn the_published_example_affects_every_run_until_its_sinks_are_narrowed() {
    let scratch = Scratch::new();
    let mut command = scratch.command("plan --trust-roots roots.json --format json --candidate");
    command.arg(vector("example")).arg(vector("example/runs.jsonl"));

    let plan = crate::support::Ran::from(command.output().unwrap()).json();

    let affected = |index: usize| plan["candidates"][index]["total"]["affectedRuns"].as_u64();
    assert_eq!((affected(0), affected(1)), (Some(100), Some(3)));
}
