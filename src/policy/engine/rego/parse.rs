//! Gives the sources to a new engine, and finds the place in them that its errors point at.

use std::num::{NonZeroU32, NonZeroUsize};

use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, PolicyLengthConfig};

use super::glob;
use super::negation::with_operands_first;
use super::syntax::Module;
use crate::document::{Document, LoadError};
use crate::policy::engine::judge::TIME_PER_RUN;

/// The engine looks at the clock once in this many steps.
const STEPS_PER_CHECK: NonZeroU32 = NonZeroU32::new(256).unwrap();

/// The sources as their author wrote them, and an engine that holds them so.
pub(super) fn parse(sources: &[Document], is_v0: bool) -> Result<(Engine, Vec<Module>), LoadError> {
    let mut engine = new_engine(is_v0);
    let help = (!is_v0).then_some("for the syntax from before OPA 1.0, set `v0: true`");
    add(&mut engine, sources.iter().map(|source| source.text.clone()), sources)
        .map_err(|error| error.maybe_help(help))?;
    let modules = sources.iter().zip(engine.get_modules()).map(|(source, module)| {
        let tree =
            serde_json::to_value(&**module).map_err(|it| LoadError::new(&source.path, it))?;
        Ok(Module { source: source.clone(), tree })
    });
    let modules = modules.collect::<Result<_, LoadError>>()?;
    Ok((engine, modules))
}

/// An engine that evaluates `modules` as OPA would.
pub(super) fn engine_for(
    modules: &[Module],
    sources: &[Document],
    is_v0: bool,
) -> Result<Engine, LoadError> {
    let mut engine = new_engine(is_v0);
    // The author's text has met these limits, and the rewritten text is longer.
    engine.set_policy_length_config(PolicyLengthConfig {
        max_col: NonZeroU32::MAX,
        max_file_bytes: NonZeroUsize::MAX,
        ..PolicyLengthConfig::default()
    });
    glob::replace_builtins(&mut engine);
    add(&mut engine, modules.iter().map(with_operands_first), sources)?;
    Ok(engine)
}

fn new_engine(is_v0: bool) -> Engine {
    let mut engine = Engine::new();
    engine.set_rego_v0(is_v0);
    engine.set_strict_builtin_errors(true);
    engine.set_gather_prints(true);
    engine.set_execution_timer_config(ExecutionTimerConfig {
        limit: TIME_PER_RUN,
        check_interval: STEPS_PER_CHECK,
    });
    engine
}

/// The engine knows each file by its place in the list, which no run's text can pass for.
fn add(
    engine: &mut Engine,
    texts: impl Iterator<Item = String>,
    sources: &[Document],
) -> Result<(), LoadError> {
    for (place, (text, source)) in texts.zip(sources).enumerate() {
        let added = engine.add_policy(place.to_string(), text);
        added.map_err(|error| engine_error(&error, sources, source))?;
    }
    Ok(())
}

/// The file and the line that an error of regorus points at.
pub(super) fn place_of(error: &str) -> Option<(usize, usize)> {
    let mut numbers = error.split_once("--> ")?.1.split(':').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

pub(super) fn engine_error(
    error: &dyn std::fmt::Display,
    sources: &[Document],
    otherwise: &Document,
) -> LoadError {
    let text = format!("{error:#}");
    let message = text.rsplit_once("error: ").map_or(&*text, |(_, message)| message).trim();
    match place_of(&text).and_then(|(file, line)| Some((sources.get(file)?, line))) {
        Some((source, line)) => source.error_on_line(line, message),
        None => LoadError::new(&otherwise.path, message),
    }
}
