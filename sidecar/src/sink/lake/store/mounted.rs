//! What a mounted folder needs besides `object_store`.

use std::{io, path::Path};

use super::super::{checkpoint::Latest, publish::STAGING, recovery::Evidence};

/// The library's own listing would end at a volume's unreadable `lost+found`.
pub(super) async fn search(
    root: &Path,
    latest: Latest,
    mut evidence: Evidence,
) -> io::Result<Evidence> {
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop().filter(|_| !evidence.suffices(latest.state)) {
        let mut entries = match tokio::fs::read_dir(root.join(&folder)).await {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            // The sink can read its own folders, so this one is somebody else's.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                evidence.has_foreign_file = true;
                continue;
            }
            Err(error) => return Err(error),
        };
        while let Some(entry) = entries.next_entry().await? {
            let path = format!("{folder}{}", entry.file_name().to_string_lossy());
            if !entry.file_type().await?.is_dir() {
                evidence.see(&path, latest.publication);
            } else if path != STAGING && path != "lost+found" {
                folders.push(path + "/");
            }
        }
    }
    Ok(evidence)
}

/// A listing would show neither empty folders nor what a kill left half written.
pub(super) async fn remove(folder: &Path) -> io::Result<()> {
    match tokio::fs::remove_dir_all(folder).await {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
