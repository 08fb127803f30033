//! Gives the sources to a new engine, and finds the place in them that its errors point at.

use std::num::NonZeroU32;

use regorus::Engine;
use regorus::utils::limits::ExecutionTimerConfig;

use super::syntax::Module;
use crate::document::{Document, LoadError};
use crate::policy::engine::judge::TIME_PER_RUN;

/// The engine looks at the clock once in this many steps.
const STEPS_PER_CHECK: NonZeroU32 = NonZeroU32::new(256).unwrap();

/// The engine knows each file by its place in the list, which no run's text can pass for.
pub(super) fn parse(
    sources: Vec<Document>,
    is_v0: bool,
) -> Result<(Engine, Vec<Module>), LoadError> {
    let mut engine = Engine::new();
    engine.set_rego_v0(is_v0);
    engine.set_strict_builtin_errors(true);
    engine.set_gather_prints(true);
    engine.set_execution_timer_config(ExecutionTimerConfig {
        limit: TIME_PER_RUN,
        check_interval: STEPS_PER_CHECK,
    });
    for (place, source) in sources.iter().enumerate() {
        engine.add_policy(place.to_string(), source.text.clone()).map_err(|error| {
            let error = engine_error(&error, &sources.iter().collect::<Vec<_>>(), source);
            error.maybe_help(
                (!is_v0).then_some("for the syntax from before OPA 1.0, set `v0: true`"),
            )
        })?;
    }
    let modules = sources.into_iter().zip(engine.get_modules()).map(|(source, module)| {
        let tree =
            serde_json::to_value(&**module).map_err(|it| LoadError::new(&source.path, it))?;
        Ok(Module { source, tree })
    });
    let modules = modules.collect::<Result<_, LoadError>>()?;
    Ok((engine, modules))
}

/// The file and the line that an error of regorus points at.
pub(super) fn place_of(error: &str) -> Option<(usize, usize)> {
    let mut numbers = error.split_once("--> ")?.1.split(':').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

pub(super) fn engine_error(
    error: &dyn std::fmt::Display,
    sources: &[&Document],
    otherwise: &Document,
) -> LoadError {
    let text = format!("{error:#}");
    let message = text.rsplit_once("error: ").map_or(&*text, |(_, message)| message).trim();
    match place_of(&text).and_then(|(file, line)| Some((sources.get(file)?, line))) {
        Some((source, line)) => source.error_on_line(line, message),
        None => LoadError::new(&otherwise.path, message),
    }
}
