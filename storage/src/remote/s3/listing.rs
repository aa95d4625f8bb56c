//! Lists the directories under a prefix, skipping keys that are not valid paths.
//!
//! S3 allows keys such as `db//x`, and `object_store` rejects a whole page that holds one. The page
//! size is halved until such a key is alone in its page, and the listing resumes after it.

use std::ffi::OsString;

use object_store::Error::InvalidPath;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Error::{BadSegment, EmptySegment};
use object_store::path::Path as Key;

use super::Bucket;

const MAX_PAGE_KEYS: usize = 1000;

pub(super) async fn list_directories(
    bucket: &Bucket,
    directory: &Key,
) -> object_store::Result<Vec<OsString>> {
    let prefix = (!directory.as_ref().is_empty()).then(|| format!("{directory}/"));
    let (mut names, mut page_key_count) = (Vec::new(), MAX_PAGE_KEYS);
    let mut options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
    loop {
        options.max_keys = Some(page_key_count);
        let list_page = || bucket.client.list_paginated(prefix.as_deref(), options.clone());
        match bucket.retry_policy.retry_request(list_page).await {
            Ok(page) => {
                let directories = page.result.common_prefixes.iter();
                names.extend(directories.filter_map(Key::filename).map(OsString::from));
                if page.page_token.is_none() {
                    return Ok(names);
                }
                options.page_token = page.page_token;
                page_key_count = MAX_PAGE_KEYS.min(page_key_count * 2);
            }
            Err(InvalidPath { .. }) if page_key_count > 1 => page_key_count /= 2,
            Err(error) => {
                // The comparison ends the loop on a server that ignores `start-after`.
                let offset = get_offset_after_invalid_key(&error)
                    .filter(|offset| Some(offset) > options.offset.as_ref());
                (options.offset, options.page_token) = (Some(offset.ok_or(error)?), None);
            }
        }
    }
}

/// Returns the `start-after` value that skips the key, or the whole directory, that `error` rejects.
fn get_offset_after_invalid_key(error: &object_store::Error) -> Option<String> {
    let InvalidPath { source: EmptySegment { path } | BadSegment { path, .. } } = error else {
        return None;
    };
    Some(if path.ends_with('/') { format!("{path}{}", char::MAX) } else { path.clone() })
}
