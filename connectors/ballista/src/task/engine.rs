//! Ballista's own engine, which also gives scans their resources, cancels tasks, counts the bytes
//! that they wrote, and encodes their errors.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::client::BallistaClient;
use ballista_core::client_pool::{BallistaClientPool, PooledClient};
use ballista_core::execution_plans::create_shuffle_path;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_core::utils::GrpcClientConfig;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{Count, Metric, MetricValue, MetricsSet};
use datafusion::prelude::SessionConfig;
use skipstone_datafusion::plan::Plan;

use super::cancel::{CancelFlags, make_cancellable};
use super::failure::encode_failure;
use super::scan::assign_resources;

pub(crate) const BYTES_SHUFFLED: &str = "bytes_shuffled";

pub(crate) struct CountingEngine {
    inner: DefaultExecutionEngine,
    cancel_flags: CancelFlags,
}

impl CountingEngine {
    pub fn new() -> Self {
        let inner = DefaultExecutionEngine::with_client_pool(Arc::<Connections>::default());
        Self { inner, cancel_flags: CancelFlags::default() }
    }
}

impl ExecutionEngine for CountingEngine {
    fn remove_job(&self, job_id: &str) {
        self.cancel_flags.cancel_job(job_id);
        self.inner.remove_job(job_id);
    }

    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        outputs: Vec<usize>,
        plan: Plan,
        work_dir: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let interrupt = self.cancel_flags.get_interrupt(job.as_str());
        let plan = assign_resources(plan, Path::new(work_dir), &interrupt)?;
        let plan = make_cancellable(plan, &interrupt)?;
        let inner = self.inner.create_query_stage_exec(
            job.clone(),
            stage,
            task,
            outputs,
            plan,
            work_dir,
            config,
        )?;
        Ok(Arc::new(Counted {
            inner,
            work_dir: work_dir.to_owned(),
            job,
            stage,
            bytes: Count::new(),
        }))
    }
}

/// It passes on no window states or statistics, which only Ballista's adaptive planner asks for.
#[derive(Debug)]
struct Counted {
    inner: Arc<dyn QueryStageExecutor>,
    work_dir: String,
    job: JobId,
    stage: usize,
    bytes: Count,
}

impl fmt::Display for Counted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, f)
    }
}

#[async_trait]
impl QueryStageExecutor for Counted {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let written =
            self.inner.execute_query_stage(task, context).await.map_err(encode_failure)?;
        let path = |part: &ShuffleWritePartition| {
            let number = part.partition_id as usize;
            create_shuffle_path(
                &self.work_dir,
                &self.job,
                self.stage,
                number,
                part.file_id,
                part.is_sort_shuffle,
            )
        };
        let files: BTreeSet<_> = written.iter().flat_map(path).collect();
        self.bytes.add(
            files.iter().flat_map(|file| file.metadata()).map(|file| file.len() as usize).sum(),
        );
        Ok(written)
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        let mut all = self.inner.collect_plan_metrics();
        let value = MetricValue::Count { name: BYTES_SHUFFLED.into(), count: self.bytes.clone() };
        if let Some(writer) = all.first_mut() {
            writer.push(Arc::new(Metric::new(value, Some(0))));
        }
        all
    }
}

/// One connection to each other executor, for all fetches. Ballista's own pool comes only with its
/// own engine, and with none, a large shuffle would use up the machine's ports.
#[derive(Default)]
struct Connections(Mutex<HashMap<(String, u16), BallistaClient>>);

impl fmt::Debug for Connections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connections")
    }
}

#[async_trait]
impl BallistaClientPool for Connections {
    async fn acquire(
        &self,
        host: &str,
        port: u16,
        _: &GrpcClientConfig,
        _: Option<Arc<BallistaConfigGrpcEndpoint>>,
    ) -> ballista_core::error::Result<PooledClient> {
        let (all, address) =
            (|| self.0.lock().unwrap_or_else(PoisonError::into_inner), (host.to_owned(), port));
        let known = all().get(&address).cloned();
        let client = match known {
            Some(client) => client,
            None => crate::connect::to_executor(host, port).await?,
        };
        all().insert(address, client.clone());
        Ok(PooledClient::new(client, Box::new(drop)))
    }

    async fn evict_idle(&self) {}
}
