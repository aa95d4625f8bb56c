//! Ballista's scheduler and executor, set up to know Skipstone's plans.

mod outcomes;
mod recovery;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::Result;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::utils::default_session_builder;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use skipstone_datafusion::{aggregate_functions, functions};
use tonic::transport::Endpoint;

pub(crate) use outcomes::INTERRUPTED_JOB;

use crate::task::CountingEngine;
use crate::{Codec, MAX_MESSAGE_BYTES};

/// Executors poll for work. In push mode each needs a second open port, and exits if its scheduler
/// is down for five heartbeats.
const SCHEDULING: TaskSchedulingPolicy = TaskSchedulingPolicy::PullStaged;

fn config() -> SessionConfig {
    SessionConfig::new_with_ballista().with_ballista_grpc_client_max_message_size(MAX_MESSAGE_BYTES)
}

/// The one process that hands tasks to the executors.
#[derive(Clone, Debug)]
pub struct Scheduler {
    /// Where it listens. Port 0 is any that is free.
    pub listen: SocketAddr,
    /// How long an executor may be silent before its work is done again by the others. A busy
    /// one is silent for five seconds at a time.
    pub executor_timeout: Duration,
}

impl Scheduler {
    /// Serves until it fails. `ready` is told the address once it listens there.
    pub async fn run(self, ready: impl FnOnce(SocketAddr)) -> Result<()> {
        let listener = tokio::net::TcpListener::bind(self.listen).await?;
        let (address, timeout) = (listener.local_addr()?, self.executor_timeout.as_secs());
        let session = |config| {
            let mut state = default_session_builder(config)?;
            functions().try_for_each(|function| state.register_udf(function).map(drop))?;
            aggregate_functions()
                .try_for_each(|function| state.register_udaf(function).map(drop))?;
            Ok(state)
        };
        let config = SchedulerConfig {
            external_host: address.ip().to_string(),
            bind_host: address.ip().to_string(),
            bind_port: address.port(),
            scheduling_policy: SCHEDULING,
            executor_timeout_seconds: timeout,
            no_executors_grace_period_seconds: timeout,
            expire_dead_executor_interval_seconds: 1,
            // Clients remove their jobs' files. This is for those that died first.
            finished_job_data_clean_up_interval_seconds: 6 * 3600,
            grpc_server_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
            grpc_server_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
            grpc_client_max_message_size: MAX_MESSAGE_BYTES as u32,
            override_config_producer: Some(Arc::new(config)),
            override_session_builder: Some(Arc::new(session)),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let jobs = Arc::new(outcomes::SoundJobs(cluster.job_state()));
        let cluster = BallistaCluster::new(cluster.cluster_state(), jobs);
        let scheduler =
            create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.into()).await?;
        ready(address);
        start_grpc_service_with_listener(listener, scheduler).await
    }
}

/// A process that runs tasks.
#[derive(Clone, Debug)]
pub struct Executor {
    /// The scheduler's host and port.
    pub scheduler: (String, u16),
    /// Where it serves shuffled rows. Port 0 is any that is free.
    pub listen: SocketAddr,
    /// The name by which the others reach it, if not the address that it listens on.
    pub advertise: Option<String>,
    /// How many partitions it works on at once.
    pub threads: usize,
    /// The memory for its joins, aggregates and sorts; by default, 70% of the machine's.
    pub memory_limit: Option<usize>,
    /// Where it keeps shuffled and spilled rows.
    pub work_dir: PathBuf,
}

impl Executor {
    /// Serves until it is told to stop. `ready` is told its address once the scheduler knows of it.
    pub async fn run(self, ready: impl FnOnce(SocketAddr) + Send + 'static) -> Result<()> {
        // Ballista binds the port itself, and would not say which it had been given.
        let address = TcpListener::bind(self.listen)?.local_addr()?;
        let host = address.to_string().rsplit_once(':').map(|(host, _)| host.to_owned());
        let scheduler_url = format!("http://{}:{}", self.scheduler.0, self.scheduler.1);
        let scheduler = Endpoint::from_shared(scheduler_url)?;
        let mut registry = BallistaFunctionRegistry::default();
        registry.scalar_functions.extend(functions().map(|one| (one.name().to_owned(), one)));
        let aggregates =
            aggregate_functions().map(|function| (function.name().to_owned(), function));
        registry.aggregate_functions.extend(aggregates);
        let config = ExecutorProcessConfig {
            external_host: self.advertise.or(host.clone()),
            bind_host: host.unwrap_or_default(),
            port: address.port(),
            grpc_port: address.port(),
            scheduler_host: self.scheduler.0,
            scheduler_port: self.scheduler.1,
            scheduler_connect_timeout_seconds: u16::MAX,
            vcores: self.threads,
            memory_pool_size: self.memory_limit.map(|bytes| bytes as u64),
            work_dir: Some(self.work_dir.to_string_lossy().into_owned()),
            task_scheduling_policy: SCHEDULING,
            grpc_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
            grpc_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
            override_config_producer: Some(Arc::new(config)),
            override_execution_engine: Some(Arc::new(CountingEngine::new())),
            override_function_registry: Some(registry.into()),
            override_physical_codec: Some(Arc::new(Codec::default())),
            ..ExecutorProcessConfig::default()
        };
        let (health, executor_id) = (config.health.clone(), config.executor_id.clone());
        // Dropping it aborts the task.
        let _monitor = SpawnedTask::spawn(async move {
            recovery::wait_until_ready(&health).await;
            ready(address);
            recovery::report_failed_polls(health, scheduler, executor_id).await;
        });
        start_executor_process(config.into()).await
    }
}
