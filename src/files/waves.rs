//! Reads files into waves on a thread of its own, so that reading overlaps evaluation.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use indicatif::ProgressBar;

use super::split::{Flaw, Records};
use super::walk::walk;
use crate::document::LoadError;
use crate::proof::{Code, Rejection};
use crate::shadow::{Place, Wave};
use crate::text::grouped;

const STANDARD_INPUT: &str = "-";

/// The records of some files, folders or standard input, in order.
///
/// Two waves go round, so memory does not grow with the input.
pub(crate) struct Waves {
    full: Receiver<Wave>,
    empty: Sender<Wave>,
    current: Option<Wave>,
    reader: Option<JoinHandle<Result<u64, Stop>>>,
    files_cut_short: u64,
}

impl Waves {
    /// Starts reading. `progress` counts bytes, and gets a length where that is known.
    pub fn open(
        paths: &[PathBuf],
        max_bytes: usize,
        progress: ProgressBar,
    ) -> Result<Self, LoadError> {
        // A misspelt last path should not come to light after an hour's work.
        let sizes = paths.iter().map(|path| size(path)).collect::<Result<Vec<_>, _>>()?;
        if let Some(total) = sizes.into_iter().sum() {
            progress.set_length(total);
        }
        let ((to_caller, full), (empty, from_caller)) = (channel(), channel());
        empty.send(Wave::default()).ok();
        let mut reader = Reader {
            wave: Wave::default(),
            to_caller,
            from_caller,
            max_bytes,
            progress,
            files_cut_short: 0,
        };
        let paths = paths.to_vec();
        let reader = Some(thread::spawn(move || reader.read_all(&paths)));
        Ok(Self { full, empty, current: None, reader, files_cut_short: 0 })
    }

    /// The next wave, or `None` once everything has been read.
    pub fn next(&mut self) -> Result<Option<&Wave>, LoadError> {
        if let Some(used) = self.current.take() {
            self.empty.send(used).ok();
        }
        self.current = self.full.recv().ok();
        match self.reader.take_if(|_| self.current.is_none()).map(JoinHandle::join) {
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            Some(Ok(Err(Stop::CannotOpen(error)))) => return Err(error),
            Some(Ok(Ok(files_cut_short))) => self.files_cut_short = files_cut_short,
            Some(Ok(Err(Stop::CallerLeft))) | None => {}
        }
        Ok(self.current.as_ref())
    }

    /// Once everything has been read, the files whose damage may hide any number of records.
    pub fn files_cut_short(&self) -> u64 {
        self.files_cut_short
    }
}

/// The size of a regular file. Anything else that exists has none.
fn size(path: &Path) -> Result<Option<u64>, LoadError> {
    if path == STANDARD_INPUT {
        return Ok(None);
    }
    let metadata = path.metadata().map_err(|error| LoadError::new(path, error))?;
    Ok(metadata.is_file().then_some(metadata.len()))
}

enum Stop {
    /// A path that the user named.
    CannotOpen(LoadError),
    CallerLeft,
}

struct Reader {
    wave: Wave,
    to_caller: Sender<Wave>,
    from_caller: Receiver<Wave>,
    max_bytes: usize,
    progress: ProgressBar,
    files_cut_short: u64,
}

impl Reader {
    /// Returns how many files were cut short.
    fn read_all(&mut self, paths: &[PathBuf]) -> Result<u64, Stop> {
        let buffer = &mut Vec::new();
        for path in paths {
            if path == STANDARD_INPUT {
                self.read(Path::new("(stdin)"), io::stdin().lock(), buffer)?;
            } else if path.is_dir() {
                for (path, found) in walk(path) {
                    match found.and_then(|()| File::open(&path)) {
                        Ok(file) => self.read(&path, file, buffer)?,
                        Err(error) => self.push(&name(&path), 1, Err(error.into()))?,
                    }
                }
            } else {
                let cannot_open = |error| Stop::CannotOpen(LoadError::new(path, error));
                self.read(path, File::open(path).map_err(cannot_open)?, buffer)?;
            }
        }
        self.to_caller.send(std::mem::take(&mut self.wave)).map_err(|_| Stop::CallerLeft)?;
        Ok(self.files_cut_short)
    }

    fn read(&mut self, path: &Path, input: impl Read, buffer: &mut Vec<u8>) -> Result<(), Stop> {
        let mut records = Records::new(self.progress.wrap_read(input), buffer, self.max_bytes);
        let (name, mut is_empty) = (name(path), true);
        while let Some((line, record)) = records.next() {
            is_empty = false;
            self.push(&name, line, record)?;
        }
        // An empty log is ordinary. An empty document is a proof that was never written.
        let is_document = || path.extension().is_some_and(|it| it == "json" || it == "msgpack");
        if is_empty && is_document() {
            self.push(&name, 1, Err(Flaw::Empty))?;
        }
        Ok(())
    }

    fn push(
        &mut self,
        path: &Arc<str>,
        line: u64,
        record: Result<&[u8], Flaw>,
    ) -> Result<(), Stop> {
        let place = Place::File { path: Arc::clone(path), line };
        match record {
            Ok(bytes) => self.wave.push(place, None, bytes),
            Err(Flaw::TooLarge) => {
                let reason = format!("more than {} bytes", grouped(self.max_bytes as u64));
                self.wave.push_unread(place, Rejection::new(Code::TooLarge, reason));
            }
            Err(flaw) => {
                self.files_cut_short += u64::from(!matches!(flaw, Flaw::Empty));
                self.wave.push_unread(place, Rejection::new(Code::Malformed, flaw.to_string()));
            }
        }
        if self.wave.is_full() {
            self.to_caller.send(std::mem::take(&mut self.wave)).map_err(|_| Stop::CallerLeft)?;
            self.wave = self.from_caller.recv().map_err(|_| Stop::CallerLeft)?;
            self.wave.clear();
        }
        Ok(())
    }
}

fn name(path: &Path) -> Arc<str> {
    path.to_string_lossy().into()
}
