//! Connections that notice when the other end has gone silent.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::error::Result;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use tonic::transport::Endpoint;

/// The largest plan, with its filters and any files, that can be sent, and the largest batch.
pub(crate) const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// How long a scheduler or an executor may give no sign of life.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) fn watched(endpoint: Endpoint) -> Endpoint {
    endpoint
        .connect_timeout(PATIENCE)
        .http2_keep_alive_interval(PATIENCE / 2)
        .keep_alive_timeout(PATIENCE)
}

pub(crate) async fn to_executor(host: &str, port: u16) -> Result<BallistaClient> {
    let watch =
        Some(Arc::new(BallistaConfigGrpcEndpoint::new(Arc::new(|endpoint| Ok(watched(endpoint))))));
    let (tls, retries, retry_ms, connection_window, stream_window) =
        (false, 2, 200, 64 << 20, 16 << 20);
    BallistaClient::try_new(
        host,
        port,
        MAX_MESSAGE_BYTES,
        tls,
        watch,
        retries,
        retry_ms,
        connection_window,
        stream_window,
    )
    .await
}
