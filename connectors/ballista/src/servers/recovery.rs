//! Recovers the tasks that a failed poll has lost.
//!
//! A poll's request carries task statuses and its response carries new tasks. Ballista sends neither
//! again, so the scheduler would wait for those tasks forever. After a failed poll the executor
//! therefore reports itself as stopped, which reschedules its tasks. Its next poll registers it again.

use std::time::Duration;

use ballista_core::serde::protobuf::ExecutorStoppedParams;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_executor::health::ExecutorHealth;
use tokio::time::sleep;
use tonic::transport::Endpoint;

use crate::connect::{PATIENCE, watched};

/// Ballista waits 50 ms after a failed poll, so the failure is observed before the next poll.
const HEALTH_CHECK_INTERVAL: Duration = Duration::from_millis(10);
const REPORT_RETRY_INTERVAL: Duration = Duration::from_millis(200);

pub(super) async fn wait_until_ready(health: &ExecutorHealth) {
    while !health.is_ready() {
        sleep(HEALTH_CHECK_INTERVAL).await;
    }
}

/// Runs for the life of the executor, which must have completed its first poll.
pub(super) async fn report_failed_polls(
    health: ExecutorHealth,
    scheduler: Endpoint,
    executor_id: String,
) {
    let channel = watched(scheduler).timeout(PATIENCE).connect_lazy();
    let request = ExecutorStoppedParams { executor_id, reason: "a poll failed".to_owned() };
    loop {
        while health.is_ready() {
            sleep(HEALTH_CHECK_INTERVAL).await;
        }
        // Reporting after the last failure of a series covers all of them.
        wait_until_ready(&health).await;
        let (mut client, request) = (SchedulerGrpcClient::new(channel.clone()), request.clone());
        tokio::spawn(async move {
            while client.executor_stopped(request.clone()).await.is_err() {
                sleep(REPORT_RETRY_INTERVAL).await;
            }
        });
    }
}
