//! The sections that run the service on a real Apache Kafka. The broker's own CPU time is not counted.

use std::collections::BTreeMap;

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use crate::corpus::{Proof, Recipe, Truth};
use crate::harness::{Broker, Instance, PATIENCE, Record, Site, eventually};
use crate::meter::{self, Cost, cpu_so_far, megabytes, micros, quantile};
use crate::policies;
use crate::table::{self, Target};
use crate::workbench::{TYPICAL_COUNT, Workbench};

const PARTITIONS: i32 = 8;
const VERIFIED: &str = r#"shadowplan_proofs_total{result="verified"}"#;
const BACKFILLED: &str = "shadowplan_backfilled_records_total";

/// A topic on a broker of its own, and what the service must find in it.
struct Stream {
    site: Site,
    truth: Truth,
    broker: Broker,
}

impl Stream {
    fn new(partitions: i32, candidates: usize) -> Self {
        let broker = Broker::private();
        let mut site = Site::new(&broker, partitions);
        site.scratch.write("roots.json", Recipe::TYPICAL.trust_roots());
        policies::write(&site.scratch, "candidates", 0..candidates);
        site.configure(|config| {
            config["baseline"] = json!("baseline.json");
            config["kafka"].as_object_mut().unwrap().remove("checkpointInterval");
        });
        Self { site, truth: Truth::default(), broker }
    }

    /// Proofs that the caller has to produce.
    fn next_proofs(&mut self, recipe: Recipe, count: usize) -> Vec<Proof> {
        let proofs = recipe.proofs(self.truth.records..self.truth.records + count);
        self.truth = self.truth.and(&proofs);
        proofs
    }

    fn produce(&mut self, recipe: Recipe, count: usize) {
        let record = |proof: Proof| Record { key: proof.id, value: Some(proof.bytes) };
        let proofs = self.next_proofs(recipe, count);
        self.broker.produce(&self.site.topic, proofs.into_iter().map(record));
    }

    fn produce_backlog(&mut self, count: usize) {
        (0..count / TYPICAL_COUNT).for_each(|_| self.produce(Recipe::TYPICAL, TYPICAL_COUNT));
    }

    /// Produces 5,000 proofs a second, and returns when each was handed to the producer.
    fn trickle(&self, proofs: &[Proof]) -> Vec<Instant> {
        let producer: BaseProducer = self.broker.client().create().unwrap();
        producer.client().fetch_metadata(Some(&self.site.topic), PATIENCE).unwrap();
        let start = Instant::now();
        let send = |(index, proof): (u32, &Proof)| {
            sleep((Duration::from_micros(200) * index).saturating_sub(start.elapsed()));
            let record = BaseRecord::to(&self.site.topic).key(&proof.id).payload(&proof.bytes);
            producer.send(record).map_err(|(error, _)| error).unwrap();
            producer.poll(Duration::ZERO);
            Instant::now()
        };
        let sent = (0..).zip(proofs).map(send).collect();
        producer.flush(PATIENCE).unwrap();
        sent
    }

    /// Starts an instance, and measures it until `counter` has counted the whole topic.
    fn drain(&self, counter: &str) -> (Instance, Cost) {
        let mut instance = None;
        let cost = Cost::of(|| {
            let instance = instance.insert(self.site.start());
            self.wait_for(instance, counter);
            cpu_so_far(instance.pid())
        });
        let instance = instance.unwrap();
        self.truth.check(&instance.caught_up());
        (instance, cost.per(self.truth.records))
    }

    /// Asks seldom, since answering takes CPU time too.
    fn wait_for(&self, instance: &Instance, counter: &str) {
        eventually(|| {
            sleep(Duration::from_millis(450));
            let count = instance.metric(counter).unwrap();
            (count as usize >= self.truth.records).then_some(()).ok_or(format!("{counter} {count}"))
        });
    }
}

pub fn costs(bench: &Workbench) {
    let mut stream = Stream::new(PARTITIONS, 8);
    stream.produce_backlog(100_000);
    let plan = bench.plan(bench.typical());
    let (mut instance, cost) = stream.drain(VERIFIED);
    table::ratio("`run` on a backlog, against `plan`", cost, plan, Target::AtMost(1.5));

    let proofs = stream.next_proofs(Recipe::TYPICAL, 25_000);
    let cost = Cost::of(|| {
        let before = cpu_so_far(instance.pid());
        stream.trickle(&proofs);
        stream.wait_for(&instance, VERIFIED);
        cpu_so_far(instance.pid()) - before
    });
    let work = "`run` at 5,000 proofs a second, against `plan`";
    table::ratio(work, cost.per(proofs.len()), plan, Target::AtMost(1.5));
    let work = "From producer to /metrics at that rate, 99th percentile";
    table::figure(work, latency_ms(&mut stream, &instance), "ms", Target::AtMost(250.0));
    stream.truth.check(&instance.caught_up());

    // Until the next checkpoint, there is still work left from the traffic.
    sleep(Duration::from_secs(10));
    let idle = Cost::of(|| {
        let before = cpu_so_far(instance.pid());
        sleep(Duration::from_secs(10));
        cpu_so_far(instance.pid()) - before
    });
    table::figure(
        "`run` when idle, of a core",
        100.0 * idle.cpu / idle.wall,
        "%",
        Target::AtMost(1.0),
    );
    instance.stop();

    policies::write(&stream.site.scratch, "others", 8..16);
    stream.site.configure(|config| config["candidates"] = json!("others"));
    let (_, cost) = stream.drain(BACKFILLED);
    table::ratio("Backfill of 8 new candidates, against `plan`", cost, plan, Target::AtMost(1.5));

    let (topic, address) = (stream.broker.topic(PARTITIONS), &stream.broker.address);
    let line = format!("publish {} --brokers {address} --topic {topic}", bench.typical().path);
    let (cost, _) = meter::run(bench.scratch.command(&line), 0);
    assert_eq!(stream.broker.read(&topic).len(), TYPICAL_COUNT);
    table::cost("`publish`", cost.per(TYPICAL_COUNT), Target::None);
}

/// The nth proof has shown once the counter has risen by n.
fn latency_ms(stream: &mut Stream, instance: &Instance) -> f64 {
    let before = stream.truth.records;
    let proofs = stream.next_proofs(Recipe::TYPICAL, 40_000);
    let (deadline, mut shown) = (Instant::now() + PATIENCE, Vec::new());
    let sent = thread::scope(|scope| {
        let producer = scope.spawn(|| stream.trickle(&proofs));
        while shown.len() < proofs.len() {
            assert!(Instant::now() < deadline, "only {} proofs have shown", shown.len());
            sleep(Duration::from_millis(20));
            let count = instance.metric(VERIFIED).unwrap() as usize - before;
            shown.resize(count, Instant::now());
        }
        producer.join().unwrap()
    });
    quantile(sent.iter().zip(shown).map(|(sent, shown)| micros(shown - *sent) / 1e3), 0.99)
}

pub fn pages() {
    // As many runs in each window as it takes to fill its buckets in every partition.
    const FULL_WINDOWS: Recipe = Recipe { ages: &[300, 3600, 86_400, 604_000], ..Recipe::TYPICAL };
    let mut stream = Stream::new(PARTITIONS, 64);
    stream.produce(FULL_WINDOWS, 40_000);
    let (instance, _) = stream.drain(VERIFIED);
    let run = format!("/runs/{}/0/0", stream.site.topic);
    for path in ["/metrics", "/api/v1/status", "/", "/candidates/every-tool-0", "/rejected", &run] {
        // A new run before each request, so that no answer comes from a cache.
        let time = |_| {
            stream.produce(Recipe::TYPICAL, 1);
            sleep(Duration::from_millis(250));
            let start = Instant::now();
            assert_eq!(instance.get(path).0, 200, "{path}");
            micros(start.elapsed()) / 1e3
        };
        let median = quantile((0..5).map(time), 0.5);
        let path = path.replace(&stream.site.topic, "proofs");
        table::figure(&format!("`{path}`, 64 candidates"), median, "ms", Target::AtMost(50.0));
    }
    let resident = megabytes(instance.pid(), "VmHWM");
    table::figure("Most memory with 64 candidates and full windows", resident, "MB", Target::None);
}

pub fn memory() {
    const BACKLOG: usize = 1_000_000;
    let mut stream = Stream::new(32, 8);
    stream.produce_backlog(BACKLOG);
    let mut instance = stream.site.start();
    let (deadline, mut resident) = (Instant::now() + 10 * PATIENCE, BTreeMap::new());
    while !resident.contains_key(&BACKLOG) {
        assert!(Instant::now() < deadline, "the backlog was not drained");
        sleep(Duration::from_millis(250));
        let count = instance.metric(VERIFIED).unwrap() as usize;
        resident.insert(count, megabytes(instance.pid(), "VmRSS"));
    }
    stream.truth.check(&instance.caught_up());
    let most = megabytes(instance.pid(), "VmHWM");
    let work = "Most memory while draining a million proofs from 32 partitions";
    table::figure(work, most, "MB", Target::AtMost(256.0));
    for quarter in 0..4 {
        let counts = quarter * BACKLOG / 4..(quarter + 1) * BACKLOG / 4;
        let median = quantile(resident.range(counts).map(|(_, resident)| *resident), 0.5);
        table::figure(
            &format!("Memory in quarter {} of that", quarter + 1),
            median,
            "MB",
            Target::None,
        );
    }
    instance.stop();

    let instance = stream.site.start();
    let has_partitions = || instance.log().contains("gained 32 partitions");
    eventually(|| has_partitions().then_some(()).ok_or_else(|| instance.log()));
    let start = Instant::now();
    stream.produce(Recipe::TYPICAL, 1);
    let status = instance.status_when(|it| it["evidence"]["verified"] == stream.truth.records);
    let work = "After a restart, from getting partitions to counting a new proof";
    table::figure(work, start.elapsed().as_secs_f64(), "s", Target::AtMost(5.0));
    stream.truth.check(&status);
}
