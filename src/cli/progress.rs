//! A progress bar on standard error, which shows only on a terminal and only once work is long.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::text::counted;

/// Quicker work shows no bar.
const SHOW_AFTER: Duration = Duration::from_millis(500);

pub(super) struct Progress {
    /// A reader that knows how much there is to read sets its length and moves it on.
    pub bar: ProgressBar,
    records: u64,
    is_shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self { bar: ProgressBar::hidden(), records: 0, is_shown: false }
    }

    pub fn add(&mut self, records: usize) {
        self.records += records as u64;
        if !self.is_shown && self.bar.elapsed() > SHOW_AFTER {
            let template = match self.bar.length() {
                Some(_) => "{bar:30} {percent}%  {msg}, {eta} to go",
                None => "{spinner} {msg} in {elapsed}",
            };
            self.bar.set_style(
                ProgressStyle::with_template(template).expect("the templates are valid"),
            );
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            self.is_shown = true;
        }
        self.bar.set_message(counted(self.records, "record"));
        self.bar.tick();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
