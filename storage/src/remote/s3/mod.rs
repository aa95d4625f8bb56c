//! S3 and its likes, through `object_store`, as the `AWS_` variables of the environment say.
//!
//! Requests run on threads of their own, so a caller may block on them from any thread, even one of
//! another async runtime.

mod errors;
mod listing;
mod retry;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectStore};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use url::Url;

use super::{MAX_REQUESTS, Request, S3, Store, check_scheme};
use errors::{convert_error, describe_cause};
use retry::RetryPolicy;

struct Bucket {
    client: AmazonS3,
    retry_policy: RetryPolicy,
}

impl Store for S3 {
    fn get(&self, requests: Vec<Request>) -> io::Result<Vec<Vec<u8>>> {
        static PERMITS: Semaphore = Semaphore::const_new(MAX_REQUESTS);
        let get_object = |(path, range): Request| async move {
            let (bucket, key) = locate(&path)?;
            let range = range.map(|range| range.start as u64..range.end as u64);
            let send_request = || async {
                let _permit = PERMITS.acquire().await;
                let options = GetOptions::new().with_range(range.clone());
                bucket.client.get_opts(&key, options).await?.bytes().await
            };
            Ok(bucket.retry_policy.retry_request(send_request).await.map_err(convert_error)?.into())
        };
        wait_for(stream::iter(requests).map(get_object).buffered(MAX_REQUESTS).try_collect())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        let (bucket, key) = locate(dir)?;
        wait_for(
            async move { listing::list_directories(&bucket, &key).await.map_err(convert_error) },
        )
    }
}

fn wait_for<T: Send + 'static>(
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> io::Result<T> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("s3").enable_all().build());
    let (sender, receiver) = mpsc::channel();
    RUNTIME.as_ref().map_err(io::Error::other)?.spawn(async move { sender.send(work.await).ok() });
    receiver.recv().map_err(io::Error::other)?
}

/// The client of the bucket that `path` names, and the key within it.
fn locate(path: &Path) -> io::Result<(Arc<Bucket>, Key)> {
    static BUCKETS: Mutex<BTreeMap<String, Arc<Bucket>>> = Mutex::new(BTreeMap::new());
    check_scheme(path)?;
    let mut parts = path.iter().skip(1).map(|part| part.to_string_lossy());
    let name = parts.next().ok_or_else(|| io::Error::other("write it as s3://BUCKET/PATH"))?;
    let key = Key::parse(parts.collect::<Vec<_>>().join("/")).map_err(io::Error::other)?;
    let mut buckets = BUCKETS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(bucket) = buckets.get(&*name) {
        return Ok((Arc::clone(bucket), key));
    }
    let bucket = Arc::new(connect(&name)?);
    buckets.insert(name.into_owned(), Arc::clone(&bucket));
    Ok((bucket, key))
}

fn connect(bucket: &str) -> io::Result<Bucket> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if !bucket.chars().all(is_plain) {
        return Err(io::Error::other(format!("{bucket:?} cannot be the name of a bucket")));
    }
    check_variables()?;
    let builder = AmazonS3Builder::from_env();
    let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key));
    let retry_policy = RetryPolicy::from_env()?;
    let builder = match endpoint.as_deref().map(Url::parse) {
        // Writing it so is consent enough, as it is for AWS's own tools.
        Some(Ok(url)) if url.scheme() == "http" => builder.with_allow_http(true),
        Some(url) if !url.as_ref().is_ok_and(|url| url.scheme() == "https") => {
            return Err(io::Error::other(
                "write AWS_ENDPOINT_URL as https://HOST or http://HOST:PORT",
            ));
        }
        _ => builder,
    };
    let builder = builder.with_bucket_name(bucket).with_retry(retry_policy.get_round_config());
    let client = builder.build().map_err(|error| {
        io::Error::other(format!(
            "an AWS_ variable is wrong: {}. A time is written as 30s",
            describe_cause(&error)
        ))
    })?;
    Ok(Bucket { client, retry_policy })
}

/// `object_store` panics on a setting that cannot go into a URL or a header.
fn check_variables() -> io::Result<()> {
    let is_sent =
        |name: &str| ["KEY", "TOKEN", "ENDPOINT", "REGION"].iter().any(|part| name.contains(part));
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_plain = value.as_encoded_bytes().iter().all(u8::is_ascii_graphic);
        if name.starts_with("AWS_") && is_sent(&name) && !name.ends_with("_FILE") && !is_plain {
            return Err(io::Error::other(format!(
                "{name} holds a space, a line break or another odd character: remove it"
            )));
        }
    }
    Ok(())
}
