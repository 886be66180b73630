//! Lists a store a page at a time, and gives up on a listing that has no end.

use std::ops::ControlFlow;

use futures_util::TryStreamExt;
use object_store::{
    ListResult,
    list::{PaginatedListOptions, PaginatedListResult},
    path::Path,
};
use penstock_net::Failure;

use super::{
    super::{checkpoint::Latest, publish::STAGING, recovery::Evidence},
    Place, Store,
};

/// Azure's own default of 5,000 could pass the limit on a reply.
const NAMES_PER_PAGE: usize = 1000;
/// A page may be short or empty, as it is in a versioned bucket with many deleted objects.
const MAX_STAGING_PAGES: usize = 1000;
/// Over twice what the names of the largest publication take.
const MAX_STAGING_BYTES: usize = 8 << 20;
const MAX_SEARCH_PAGES: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// What is directly in the folder, with the folders in it.
    Direct,
    /// The files at any depth.
    All,
}

/// The memory that is left for the names of one listing of staging.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn new() -> Self {
        Self(MAX_STAGING_BYTES)
    }

    pub fn take(&mut self, name: &str) -> Option<()> {
        self.0 = self.0.checked_sub(name.len() + 2 * size_of::<String>())?;
        Some(())
    }
}

impl Store {
    /// Shows `see` each page of a folder's listing. Returns whether it saw the last one and asked for more.
    pub async fn walk(
        &self,
        folder: &str,
        depth: Depth,
        max_pages: usize,
        mut see: impl FnMut(ListResult) -> ControlFlow<()>,
    ) -> Result<bool, Failure> {
        let mut token = None;
        for _ in 0..max_pages {
            let page = self.page(folder, depth, token.clone()).await?;
            if see(page.result).is_break() {
                break;
            }
            token = match page.page_token.filter(|next| !next.is_empty()) {
                None => return Ok(true),
                next if next == token => return Err(self.wording.endless_listing()),
                next => next,
            };
        }
        Ok(false)
    }

    async fn page(
        &self,
        folder: &str,
        depth: Depth,
        page_token: Option<String>,
    ) -> Result<PaginatedListResult, Failure> {
        let Place::Bucket(bucket) = &self.place else {
            let listed = self.call(folder, |client, folder| async move {
                if depth == Depth::Direct {
                    return client.list_with_delimiter(Some(&folder)).await;
                }
                let objects = client.list(Some(&folder)).try_collect().await?;
                Ok(ListResult {
                    objects,
                    common_prefixes: Vec::new(),
                    extensions: Default::default(),
                })
            });
            return Ok(PaginatedListResult { result: listed.await?, page_token: None });
        };
        let _turn = self.calls.acquire().await;
        let client = bucket.client(&self.wording).await?;
        let options = PaginatedListOptions {
            delimiter: (depth == Depth::Direct).then_some("/".into()),
            max_keys: Some(NAMES_PER_PAGE),
            page_token,
            ..Default::default()
        };
        let listed = async {
            let prefix = format!("{}/", self.locate(folder)?);
            client.list_paginated(Some(&*prefix).filter(|it| *it != "/"), options).await
        };
        listed.await.map_err(|error| self.wording.failure(&error))
    }

    /// The folders directly in a folder of staging, or the files at any depth in it. Both are relative to it.
    pub(super) async fn names(&self, folder: &str, depth: Depth) -> Result<Vec<String>, Failure> {
        let place = self.locate(folder).map_err(|error| self.wording.failure(&error))?;
        let (mut names, mut allowance) = (Vec::new(), Allowance::new());
        let listed = self.walk(folder, depth, MAX_STAGING_PAGES, |page| {
            let paths = match depth {
                Depth::Direct => page.common_prefixes,
                Depth::All => page.objects.into_iter().map(|file| file.location).collect(),
            };
            for name in paths.iter().filter_map(|path| relative_to(&place, path)) {
                let Some(()) = allowance.take(name) else { return ControlFlow::Break(()) };
                names.push(name.to_owned());
            }
            ControlFlow::Continue(())
        });
        if listed.await? { Ok(names) } else { Err(self.wording.endless_listing()) }
    }

    pub(super) async fn search_bucket(
        &self,
        latest: Latest,
        mut evidence: Evidence,
    ) -> Result<Evidence, Failure> {
        let listed = self.walk("", Depth::All, MAX_SEARCH_PAGES, |page| {
            // An empty object holds no records. It usually stands for a folder.
            let files = page.objects.iter().filter(|file| file.size > 0);
            let paths = files.filter_map(|file| relative_to(&self.root, &file.location));
            for path in paths.filter(|path| path.split('/').next() != Some(STAGING)) {
                evidence.see(path, latest.publication);
            }
            match evidence.suffices(latest.state) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        // The records may be in the part that was not listed.
        let is_whole = listed.await?;
        evidence.has_foreign_file |= !is_whole;
        Ok(evidence)
    }
}

/// `None` for the object that some tools create to stand for `folder` itself.
fn relative_to<'a>(folder: &Path, file: &'a Path) -> Option<&'a str> {
    let rest = file.as_ref().strip_prefix(folder.as_ref())?;
    Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty())
}
