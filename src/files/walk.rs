//! The files that a path stands for.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The files in `folder` and below, in name order, each with the reason why it cannot be read, if
/// that is known already. Links are followed. Names that start with a dot are passed over: those are
/// the drafts of editors and of atomic writers, and the notes of file managers.
pub(crate) fn walk(folder: &Path) -> impl Iterator<Item = (PathBuf, io::Result<()>)> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
    // Siblings differ only in their names, and this spares parsing each path at each comparison.
    let by_name =
        |left: &DirEntry, right: &DirEntry| left.path().as_os_str().cmp(right.path().as_os_str());
    let entries = WalkDir::new(folder).follow_links(true).sort_by(by_name).into_iter();
    entries.filter_entry(is_shown).filter_map(move |entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) if entry.file_type().is_file() => Some((entry.into_path(), Ok(()))),
        // Opening a pipe would wait for ever.
        Ok(entry) => Some((entry.into_path(), Err(io::Error::other("not a regular file")))),
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            // An editor's lock is a hidden link to nowhere.
            let is_hidden = error.depth() > 0 && is_hidden(&path);
            let cause =
                error.into_io_error().unwrap_or_else(|| io::Error::other("a loop of links"));
            (!is_hidden).then_some((path, Err(cause)))
        }
    })
}

pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
