//! Shows a format the footers of a few of the lake's files: the first, and the newest.
//!
//! The number of requests does not grow with the lake.

use std::{ops::ControlFlow, sync::Arc};

use object_store::{ObjectMeta, ObjectStoreExt};
use penstock_net::Failure;
use tokio::sync::OnceCell;

use super::{
    format::Footers,
    publish::STAGING,
    store::{Depth, Store, if_found},
};

const NEWEST_FILES: usize = 8;
/// Of one listing. A page has up to a thousand names.
const MAX_PAGES: usize = 10;
/// In a mounted folder, those whose files were deleted may remain.
const MAX_EMPTY_FOLDERS: usize = 100;
const MAX_FOOTER_BYTES: u64 = 8 << 20;
const TAIL_BYTES: u64 = 8;

pub(super) struct Sample {
    /// Of a file's name.
    ending: &'static str,
    footers: Option<Arc<dyn Footers>>,
    taken: OnceCell<()>,
}

impl Sample {
    pub fn new(ending: &'static str, footers: Option<Arc<dyn Footers>>) -> Self {
        Self { ending, footers, taken: OnceCell::new() }
    }

    /// One attempt, unless an earlier one has succeeded.
    pub async fn take_once(&self, store: &Store) -> Result<(), Failure> {
        let Some(footers) = &self.footers else { return Ok(()) };
        self.taken.get_or_try_init(|| show_footers(store, self.ending, &**footers)).await.copied()
    }
}

async fn show_footers(store: &Store, ending: &str, to: &dyn Footers) -> Result<(), Failure> {
    let (mut files, mut folders, mut has_staging) = (Vec::new(), Vec::new(), false);
    let listed = store.walk("", Depth::Direct, MAX_PAGES, |page| {
        keep_some(&mut files, page.objects, ending);
        for name in page.common_prefixes.iter().filter_map(|folder| folder.filename()) {
            has_staging |= name == STAGING;
            // The folder for records with no value would be taken for the latest.
            if name.contains('=') && !name.ends_with("=__HIVE_DEFAULT_PARTITION__") {
                folders.push(name.to_owned());
            }
        }
        ControlFlow::Continue(())
    });
    listed.await?;
    folders.sort();
    for _ in 0..2 {
        let found = first_files(store, &folders, ending).await?;
        keep_some(&mut files, found, ending);
        folders.reverse();
    }
    // The lake's first publication may have been interrupted, and will be finished.
    if files.is_empty() && has_staging {
        files = first_files(store, &[STAGING.to_owned()], ending).await?;
    }
    for file in &files {
        show_footer(store, file, to).await?;
    }
    Ok(())
}

/// Some files of the first of these folders that has any.
async fn first_files(
    store: &Store,
    folders: &[String],
    ending: &str,
) -> Result<Vec<ObjectMeta>, Failure> {
    let mut files = Vec::new();
    for folder in folders.iter().take(MAX_EMPTY_FOLDERS) {
        let listed = store.walk(folder, Depth::All, MAX_PAGES, |page| {
            keep_some(&mut files, page.objects, ending);
            ControlFlow::Continue(())
        });
        listed.await?;
        if !files.is_empty() {
            break;
        }
    }
    Ok(files)
}

/// Leaves the file with the first name, whose columns readers take for the lake's, and then the newest files in order.
fn keep_some(kept: &mut Vec<ObjectMeta>, more: Vec<ObjectMeta>, ending: &str) {
    let is_data =
        |name: &str| !name.starts_with(['_', '.']) && name.split('.').any(|it| it == ending);
    let more = more.into_iter().filter(|file| file.location.filename().is_some_and(is_data));
    kept.extend(more.filter(|file| file.size > TAIL_BYTES));
    kept.sort_by(|a, b| a.location.cmp(&b.location));
    kept.dedup_by(|a, b| a.location == b.location);
    if let [_, others @ ..] = &mut kept[..] {
        others.sort_by_key(|file| file.last_modified);
        let older = others.len().saturating_sub(NEWEST_FILES);
        kept.drain(1..=older);
    }
}

/// A file that has gone, or that has no footer, says nothing.
async fn show_footer(store: &Store, file: &ObjectMeta, to: &dyn Footers) -> Result<(), Failure> {
    let read = |range| {
        store.call("", |client, _| async move {
            if_found(client.get_range(&file.location, range).await)
        })
    };
    let end = file.size - TAIL_BYTES;
    let length = read(end..file.size).await?.and_then(|tail| to.length(tail.first_chunk()?));
    if let Some(length @ 1..=MAX_FOOTER_BYTES) = length.map(|length| length as u64)
        && let Some(start) = end.checked_sub(length)
        && let Some(footer) = read(start..end).await?
    {
        to.see(&footer);
    }
    Ok(())
}
