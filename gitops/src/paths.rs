//! Files that may be on the disk or in a commit.

use std::io;
use std::path::{Component, Path, PathBuf};

/// Gives a file's text: from the disk, or from a commit.
pub(crate) type ReadFile<'a> = &'a mut dyn FnMut(&Path) -> io::Result<String>;

/// Takes `.` and `..` out of a path without asking the disk, since the path may be a commit's.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            other => tidy.push(other),
        }
    }
    tidy
}

/// The path that `name` means when `file` mentions it.
pub(crate) fn beside(file: &Path, name: &str) -> PathBuf {
    tidy(&file.parent().unwrap_or(Path::new("")).join(name))
}

/// In lower case, and empty if there is none.
pub(crate) fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
