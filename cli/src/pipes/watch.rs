//! Notices that the files behind some PATHs have changed, and waits until they have stopped changing.
//!
//! It polls, since that also sees a ConfigMap volume's swap of links, and folders that a container shares with its host.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, Instant},
};

use penstock_manifest::{Problems, files_in};

const LOOK_EVERY: Duration = Duration::from_millis(900);
/// Large folders are looked at less often, so that looking takes about a hundredth of a core at most.
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(4);

pub struct Watch {
    paths: Vec<PathBuf>,
    /// Digests of how the files stood when they were last read, and when they were last looked at.
    read: u64,
    seen: u64,
    due: Instant,
}

impl Watch {
    /// Make it before the files are first read. `None` if one cannot be read twice, as standard input cannot.
    pub fn new(paths: &[PathBuf]) -> Option<Self> {
        let lasts = |path: &PathBuf| {
            path.as_os_str() != "-"
                && !path.starts_with("/dev")
                && (path.is_dir() || path.is_file())
        };
        paths.iter().all(lasts).then(|| {
            let seen = digest(paths);
            Self { paths: paths.into(), read: seen, seen, due: Instant::now() + LOOK_EVERY }
        })
    }

    /// Whether the files differ from what was last read, and were the same at two looks in a row. So a file that is
    /// being saved, or is gone for a moment while an editor replaces it, is not acted on.
    pub fn has_changed(&mut self) -> bool {
        let began = Instant::now();
        if began < self.due {
            return false;
        }
        let earlier = std::mem::replace(&mut self.seen, digest(&self.paths));
        self.due = began + (100 * began.elapsed()).clamp(LOOK_EVERY, LOOK_AT_LEAST_EVERY);
        self.seen == earlier && self.seen != self.read
    }

    /// After the files were read: whether they stood still meanwhile. If so, they count as read.
    pub fn confirm(&mut self) -> bool {
        let stood_still = digest(&self.paths) == self.seen;
        if stood_still {
            self.read = self.seen;
        }
        stood_still
    }
}

fn digest(paths: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in files_in(paths, &mut Problems::new()) {
        let facts = file.metadata().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        (file, facts.ok()).hash(&mut hasher);
    }
    hasher.finish()
}
