//! Ballista's record of jobs, in which a job that had a stage started again never counts as done.
//!
//! Two cases can still repeat rows. Ballista keeps the last stage's results from an executor that it
//! has declared lost, beside those of the retry. And a restarted stage reuses its task IDs, and so its
//! file names, while tasks of the first attempt may still write them, since pull mode cannot cancel
//! those. Such a job fails here instead, and its client submits it again.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::failed_task::FailedReason;
use ballista_core::serde::protobuf::{JobStatus, task_status};
use ballista_core::{JobId, JobStatusSubscriber};
use ballista_scheduler::cluster::{JobState, JobStateEventStream};
use ballista_scheduler::state::execution_graph::ExecutionGraphBox;
use ballista_scheduler::state::execution_stage::ExecutionStage;
use datafusion::prelude::{SessionConfig, SessionContext};

/// The error of a job that is worth submitting again.
pub(crate) const INTERRUPTED_JOB: &str = "an executor was lost while it ran";

pub(super) struct SoundJobs(pub Arc<dyn JobState>);

fn may_repeat_rows(stage: &ExecutionStage) -> bool {
    let ExecutionStage::Successful(stage) = stage else { return false };
    let was_lost = |status: &task_status::Status| {
        matches!(status, task_status::Status::Failed(failure)
            if matches!(failure.failed_reason, Some(FailedReason::ResultLost(_))))
    };
    // The last stage's results are never withdrawn, even if their executor was only slow.
    let is_last = stage.output_links.is_empty();
    stage.stage_attempt_num > 0
        || is_last && stage.task_infos.iter().any(|task| was_lost(&task.task_status))
}

#[async_trait]
impl JobState for SoundJobs {
    async fn save_job(&self, job: &JobId, graph: &ExecutionGraphBox) -> Result<()> {
        if !graph.is_successful() || !graph.stages().values().any(may_repeat_rows) {
            return self.0.save_job(job, graph).await;
        }
        let mut failed = graph.cloned();
        failed.fail_job(INTERRUPTED_JOB.to_owned());
        self.0.save_job(job, &failed).await
    }

    fn accept_job(&self, job: &JobId, name: &str, queued_at: u64) -> Result<()> {
        self.0.accept_job(job, name, queued_at)
    }

    fn pending_job_number(&self) -> usize {
        self.0.pending_job_number()
    }

    async fn submit_job(
        &self,
        job: JobId,
        graph: &ExecutionGraphBox,
        subscriber: Option<JobStatusSubscriber>,
    ) -> Result<()> {
        self.0.submit_job(job, graph, subscriber.clone()).await?;
        // The client needs the job's ID to cancel it, and Ballista sends none until a later change.
        if let Some(subscriber) = subscriber {
            let _ = subscriber.try_send(graph.status().clone());
        }
        Ok(())
    }

    async fn get_jobs(&self) -> Result<HashSet<JobId>> {
        self.0.get_jobs().await
    }

    async fn get_all_jobs(&self) -> Result<HashSet<JobId>> {
        self.0.get_all_jobs().await
    }

    async fn get_job_status(&self, job: &JobId) -> Result<Option<JobStatus>> {
        self.0.get_job_status(job).await
    }

    async fn get_execution_graph(&self, job: &JobId) -> Result<Option<ExecutionGraphBox>> {
        self.0.get_execution_graph(job).await
    }

    async fn fail_unscheduled_job(&self, job: &JobId, reason: String) -> Result<()> {
        self.0.fail_unscheduled_job(job, reason).await
    }

    async fn remove_job(&self, job: &JobId) -> Result<()> {
        self.0.remove_job(job).await
    }

    async fn try_acquire_job(&self, job: &JobId) -> Result<Option<ExecutionGraphBox>> {
        self.0.try_acquire_job(job).await
    }

    async fn job_state_events(&self) -> Result<JobStateEventStream> {
        self.0.job_state_events().await
    }

    async fn create_or_update_session(
        &self,
        session: &str,
        config: &SessionConfig,
    ) -> Result<Arc<SessionContext>> {
        self.0.create_or_update_session(session, config).await
    }

    async fn new_context(
        &self,
        session: &str,
        config: &SessionConfig,
    ) -> Result<Arc<SessionContext>> {
        self.0.new_context(session, config).await
    }

    async fn remove_session(&self, session: &str) -> Result<()> {
        self.0.remove_session(session).await
    }

    fn produce_config(&self) -> SessionConfig {
        self.0.produce_config()
    }
}
