//! Retries S3 requests for as long as an outage may be transient.
//!
//! `object_store` makes five attempts within about a second. That is repeated until
//! [`RETRY_TIMEOUT`] if the failure is transient. Its own limit cannot simply be raised, because
//! a wrong endpoint or missing credentials would then take that long to report.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use object_store::RetryConfig;

use super::errors::{FailureKind, classify_error};

const ATTEMPTS_PER_ROUND: usize = 5;
/// No round starts later than this after a request's first attempt.
const RETRY_TIMEOUT: Duration = Duration::from_secs(45);
const ROUND_INTERVAL: Duration = Duration::from_secs(1);
/// After a request reaches [`RETRY_TIMEOUT`], those that fail within this long get one round each.
/// Otherwise a query would wait for the timeout once for each of its sequential requests.
const OUTAGE_COOLDOWN: Duration = Duration::from_secs(10);

/// The retry policy of one bucket, and what its requests have shown of the server.
pub(super) struct RetryPolicy {
    /// `AWS_MAX_ATTEMPTS`, which replaces the rounds with a fixed number of attempts.
    max_attempts: Option<NonZeroUsize>,
    state: Mutex<ServerState>,
}

#[derive(Default)]
struct ServerState {
    has_responded: bool,
    last_outage: Option<Instant>,
}

impl RetryPolicy {
    pub fn from_env() -> io::Result<Self> {
        let parse_count = |value: std::ffi::OsString| {
            value.to_string_lossy().parse().map_err(|_| {
                io::Error::other(format!("AWS_MAX_ATTEMPTS is {value:?}, expected 1 or more"))
            })
        };
        let max_attempts = std::env::var_os("AWS_MAX_ATTEMPTS").map(parse_count).transpose()?;
        Ok(Self { max_attempts, state: Mutex::default() })
    }

    /// Returns `object_store`'s configuration for one round.
    pub fn get_round_config(&self) -> RetryConfig {
        let max_retries = self.max_attempts.map_or(ATTEMPTS_PER_ROUND, NonZeroUsize::get) - 1;
        RetryConfig { max_retries, retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() }
    }

    /// Calls `send_request` until it succeeds, fails permanently, or times out.
    pub async fn retry_request<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        send_request: impl Fn() -> F,
    ) -> object_store::Result<T> {
        let start_time = Instant::now();
        loop {
            match send_request().await {
                Err(error) if self.should_retry(classify_error(&error), start_time) => {}
                Err(error) => return Err(error),
                Ok(response) => {
                    *self.lock_state() = ServerState { has_responded: true, last_outage: None };
                    return Ok(response);
                }
            }
            tokio::time::sleep(ROUND_INTERVAL).await;
        }
    }

    fn should_retry(&self, failure: FailureKind, start_time: Instant) -> bool {
        let mut state = self.lock_state();
        state.has_responded |= failure == FailureKind::Server;
        if failure == FailureKind::Permanent || !state.has_responded || self.max_attempts.is_some()
        {
            return false;
        }
        let is_outage = start_time.elapsed() > RETRY_TIMEOUT
            || state.last_outage.is_some_and(|time| time.elapsed() < OUTAGE_COOLDOWN);
        if is_outage {
            state.last_outage = Some(Instant::now());
        }
        !is_outage
    }

    fn lock_state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
