//! Writes the site into a folder that may hold other files too.
//!
//! Each of the catalog's files starts with a line that says so and names its path. A file without that line, such as
//! a copy under another name, is somebody else's. So no list of files is kept, and none can be lost or out of date.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use super::Site;
use super::node::FOLDERS;

impl Site {
    /// Replaces an earlier catalog, and removes its pages that are gone. Writes nothing if another's file is in the way.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut in_the_way = Vec::new();
        for path in self.0.keys() {
            let file = folder.join(path);
            if file.symlink_metadata().is_ok() && !is_own(folder, path)? {
                in_the_way.push(file.display().to_string());
            }
        }
        if !in_the_way.is_empty() {
            return Err(io::Error::other(format!(
                "it would overwrite files that it did not write: {}; move them, or choose another --out",
                in_the_way.join(", ")
            )));
        }

        for part in FOLDERS.map(|part| folder.join(part)) {
            fs::create_dir_all(&part).map_err(at(&part))?;
        }
        for (path, text) in &self.0 {
            let file = folder.join(path);
            fs::write(&file, format!("{}\n{text}", mark(path))).map_err(at(&file))?;
        }
        for part in FOLDERS {
            for entry in folder.join(part).read_dir()? {
                let entry = entry?;
                let path = format!("{part}/{}", entry.file_name().to_string_lossy());
                if !self.0.contains_key(&path) && is_own(folder, &path)? {
                    fs::remove_file(entry.path()).map_err(at(&entry.path()))?;
                }
            }
        }
        Ok(())
    }
}

fn mark(path: &str) -> String {
    let text = format!("penstock catalog wrote {path}, and replaces it on each run");
    if path.ends_with(".html") { format!("<!-- {text} -->") } else { format!("/* {text} */") }
}

/// A link is never the catalog's, whatever it leads to.
fn is_own(folder: &Path, path: &str) -> io::Result<bool> {
    let (file, mark) = (folder.join(path), mark(path));
    if !file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Ok(false);
    }
    let mut start = vec![0; mark.len()];
    match File::open(&file).and_then(|mut opened| opened.read_exact(&mut start)) {
        Ok(()) => Ok(start == mark.as_bytes()),
        Err(error)
            if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::PermissionDenied) =>
        {
            Ok(false)
        }
        Err(error) => Err(at(&file)(error)),
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
