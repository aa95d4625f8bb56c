//! One job on Ballista's scheduler. Ballista's own client keeps a job's ID to itself, and that is
//! needed for its metrics and to cancel it.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigHelperExt;
use ballista_core::ids::new_instance_id;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobMetricsParams, JobStageMetrics,
    PartitionLocation,
};
use ballista_core::version::insert_version_header;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionConfig;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use skipstone::format_bytes;
use skipstone_datafusion::message;
use skipstone_datafusion::plan::Plan;
use tokio::runtime::Handle;
use tonic::transport::{Channel, Endpoint};

use super::wire;
use crate::MAX_MESSAGE_BYTES;
use crate::connect::{PATIENCE, to_executor, watched};
use crate::servers::INTERRUPTED_JOB;
use crate::task::explain_failure;

const MAX_TRIES: usize = 3;
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(2);

/// Dropping it cancels the job, if it still runs, and removes its files.
pub(super) struct Job {
    scheduler: SchedulerGrpcClient<Channel>,
    id: String,
    schema: SchemaRef,
    /// Where its rows are, once it has ended.
    result: Option<Vec<PartitionLocation>>,
    runtime: Handle,
}

impl Job {
    /// Runs `plan` to its end on the cluster of the scheduler at `address`.
    pub async fn run(address: &str, plan: Plan, config: &SessionConfig) -> Result<Self> {
        for _ in 0..MAX_TRIES {
            if let Some(job) = Self::try_once(address, Arc::clone(&plan), config).await? {
                return Ok(job);
            }
        }
        exec_err!("lost an executor in each of {MAX_TRIES} tries: see the scheduler's log")
    }

    /// `None` if it is worth another try.
    async fn try_once(address: &str, plan: Plan, config: &SessionConfig) -> Result<Option<Self>> {
        let lost = |status: tonic::Status| {
            exec_datafusion_err!("lost the scheduler at {address}: {}", status.message())
        };
        let (schema, request) = (plan.schema(), request(plan, config)?);
        let mut scheduler = connect(address).await?;
        let refused = |status: tonic::Status| {
            if status.message().contains("RecursionLimitReached") {
                return exec_datafusion_err!(
                    "the plan exceeds a cluster's limit of about 50 nested operators and expressions: split the query, or run it with `skipstone sql`"
                );
            }
            exec_datafusion_err!(
                "the scheduler at {address} refused the query: {}",
                status.message()
            )
        };
        let mut news = scheduler.execute_query_push(request).await.map_err(refused)?.into_inner();
        let mut job =
            Self { scheduler, id: String::new(), schema, result: None, runtime: Handle::current() };
        while let Some(update) = news.message().await.map_err(lost)? {
            let Some(update) = update.status else { continue };
            job.id = update.job_id;
            match update.status {
                Some(Status::Successful(done)) => {
                    job.result = Some(done.partition_location);
                    return Ok(Some(job));
                }
                Some(Status::Failed(failed)) if failed.error.contains(INTERRUPTED_JOB) => {
                    return Ok(None);
                }
                Some(Status::Failed(failed)) => {
                    return exec_err!("{}", explain_failure(&failed.error));
                }
                _ => {}
            }
        }
        exec_err!("lost the scheduler at {address}")
    }

    /// Those of each stage. The rows are right without them, so failing to get them is no error.
    pub async fn metrics(&mut self) -> Vec<JobStageMetrics> {
        let answer =
            self.scheduler.get_job_metrics(GetJobMetricsParams { job_id: self.id.clone() }).await;
        answer.map(|metrics| metrics.into_inner().stages).unwrap_or_default()
    }

    /// Its rows, from the executors that made them. Fewer than those wrote is an error.
    pub fn rows(self) -> SendableRecordBatchStream {
        let (schema, parts) = (self.schema.clone(), self.result.clone().unwrap_or_default());
        let mut missing: i64 = parts
            .iter()
            .filter_map(|part| part.partition_stats.as_ref())
            .map(|stats| stats.num_rows)
            .sum();
        let batches = stream::iter(parts)
            .then(fetch)
            .try_flatten()
            .map_ok(Some)
            .chain(stream::iter([Ok(None)]));
        let counted = batches.filter_map(move |next| {
            let _kept_until_the_end = &self;
            std::future::ready(match next {
                Ok(Some(batch)) => {
                    missing -= batch.num_rows() as i64;
                    Some(Ok(batch))
                }
                Ok(None) => (missing > 0).then(|| Err(lost_executor("some rows did not come"))),
                Err(error) => Some(Err(lost_executor(message(&error)))),
            })
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, counted))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let (mut scheduler, job_id, is_running) =
            (self.scheduler.clone(), self.id.clone(), self.result.is_none());
        let clean_up = async move {
            if is_running {
                let _ = scheduler.cancel_job(CancelJobParams { job_id: job_id.clone() }).await;
            }
            let _ = scheduler
                .clean_job_data(CleanJobDataParams { job_id, remove_stage_ids: Vec::new() })
                .await;
        };
        // An empty ID would name the files of every job.
        if !self.id.is_empty() {
            // The process may be about to end, so this waits.
            let (sender, done) = std::sync::mpsc::channel();
            self.runtime.spawn(clean_up.map(move |()| sender.send(())));
            let _ = tokio::task::block_in_place(|| done.recv_timeout(CLEAN_UP_PATIENCE));
        }
    }
}

fn request(plan: Plan, config: &SessionConfig) -> Result<tonic::Request<ExecuteQueryParams>> {
    let plan = wire::to_bytes(&plan)?;
    if plan.len() > MAX_MESSAGE_BYTES / 4 * 3 {
        let size = format_bytes(plan.len() as u64);
        return exec_err!(
            "the query, with its filters, its files and the rows that it joins without keys, is {size}, which is too much to send: load those as tables"
        );
    }
    let mut request = tonic::Request::new(ExecuteQueryParams {
        query: Some(Query::PhysicalPlan(plan)),
        settings: config.to_key_value_pairs(),
        session_id: new_instance_id(),
        operation_id: new_instance_id(),
    });
    insert_version_header(request.metadata_mut());
    Ok(request)
}

async fn connect(address: &str) -> Result<SchedulerGrpcClient<Channel>> {
    let unreachable = |_| {
        exec_datafusion_err!(
            "cannot reach a scheduler at {address}: start one with `skipstone-cluster scheduler`"
        )
    };
    let url = format!("http://{address}");
    // A job would wait for an executor for ever.
    let client =
        reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().map_err(unreachable)?;
    let readiness = client.get(format!("{url}/readyz")).send().await.map_err(unreachable)?;
    if readiness.status() == reqwest::StatusCode::SERVICE_UNAVAILABLE {
        return exec_err!(
            "the scheduler at {address} has no executors: start some with `skipstone-cluster executor`"
        );
    }
    let failed = |error| exec_datafusion_err!("cannot reach a scheduler at {address}: {error}");
    let endpoint = watched(Endpoint::from_shared(url).map_err(failed)?);
    let client = SchedulerGrpcClient::new(endpoint.connect().await.map_err(failed)?);
    Ok(client
        .max_encoding_message_size(MAX_MESSAGE_BYTES)
        .max_decoding_message_size(MAX_MESSAGE_BYTES))
}

async fn fetch(location: PartitionLocation) -> Result<SendableRecordBatchStream> {
    let layout = location.layout();
    let (Some(executor), Some(partition)) = (location.executor_meta, location.partition_id) else {
        return exec_err!("the scheduler did not say where the rows are");
    };
    let fetched = async {
        let mut client = to_executor(&executor.host, executor.port as u16).await?;
        client
            .fetch_partition(&executor.id, &partition.into(), location.file_id, layout, true)
            .await
    };
    fetched.await.map_err(|_: BallistaError| {
        let (host, port) = (&executor.host, executor.port);
        exec_datafusion_err!("no answer from {host}:{port}, its --listen or --advertise address")
    })
}

fn lost_executor(cause: impl std::fmt::Display) -> DataFusionError {
    exec_datafusion_err!(
        "lost an executor that had some of the result ({cause}): run the query again"
    )
}
