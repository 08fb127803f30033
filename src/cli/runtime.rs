//! The async runtime of the commands that go on until they are stopped, and the signals that stop
//! them.

use miette::IntoDiagnostic;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::output::Exit;

/// SIGTERM and Ctrl-C.
pub(super) struct StopSignals(Signal, Signal);

impl StopSignals {
    pub fn catch() -> miette::Result<Self> {
        let catch = |kind| signal(kind).into_diagnostic();
        Ok(Self(catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?))
    }

    pub async fn received(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

/// Runs `work` to its end, without waiting for what it leaves running.
pub(super) fn block_on(work: impl Future<Output = miette::Result<Exit>>) -> miette::Result<Exit> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build();
    let runtime = runtime.into_diagnostic()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

/// The same for work that is safe to stop at any moment, so that a signal simply ends it.
pub(super) fn until_stopped(
    work: impl Future<Output = miette::Result<()>>,
) -> miette::Result<Exit> {
    block_on(async {
        let mut signals = StopSignals::catch()?;
        tokio::select! {
            () = signals.received() => {}
            outcome = work => outcome?,
        }
        Ok(Exit::Clean)
    })
}
