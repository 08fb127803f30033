//! Proofs from files, folders and standard input. It knows nothing of evaluation.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use crate::shadow::{Place, Wave};

/// Hands the lines of a JSON Lines file, or of standard input for `-`, to `take` in waves.
pub(crate) fn read(path: &Path, mut take: impl FnMut(&Wave)) -> io::Result<()> {
    let input: Box<dyn io::Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let path: Arc<str> = path.to_string_lossy().into();
    let mut wave = Wave::default();
    for (line, bytes) in (1..).zip(BufReader::new(input).split(b'\n')) {
        let bytes = bytes?;
        if !bytes.trim_ascii().is_empty() {
            wave.push(Place::File { path: Arc::clone(&path), line }, None, &bytes);
        }
        if wave.is_full() {
            take(&wave);
            wave.clear();
        }
    }
    take(&wave);
    Ok(())
}
