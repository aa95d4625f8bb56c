//! `skipstone-cluster`: one program that is a cluster's scheduler, an executor, or its SQL client.

mod local;
mod serve;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, anyhow};
use clap::{Args, CommandFactory, Parser};
use skipstone::{Interrupt, QueryOptions};
use skipstone_ballista::Cluster;
use skipstone_cli::{Completions, Sql};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SCHEDULER: &str = "127.0.0.1:50050";
const EXAMPLES: &str = "\
Examples:
  skipstone-cluster local db \"SELECT count(*) FROM events JOIN users USING (user_id)\" --profile

  skipstone-cluster scheduler --listen 10.0.0.1:50050
  skipstone-cluster executor --scheduler 10.0.0.1:50050 --listen 10.0.0.2:50051
  skipstone-cluster sql --scheduler 10.0.0.1:50050 s3://bucket/db --file report.sql";

/// SQL on an Apache Ballista cluster, with joins whose filters prune scans on every machine
#[derive(Parser)]
#[command(name = "skipstone-cluster", version, after_help = EXAMPLES)]
enum Command {
    /// Start a scheduler and executors on this machine, run SQL on them, and stop them
    #[command(after_help = EXAMPLES)]
    Local {
        /// How many executors to start
        #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=64))]
        executors: u16,

        #[command(flatten)]
        query: Query,
    },
    /// Run SQL on a cluster
    #[command(name = "sql", after_help = EXAMPLES)]
    Client {
        /// The scheduler's address
        #[arg(long, value_name = "HOST:PORT", default_value = SCHEDULER, value_parser = serve::host_and_port)]
        scheduler: (String, u16),

        #[command(flatten)]
        query: Query,
    },
    /// Hand tasks to executors
    #[command(after_help = EXAMPLES)]
    Scheduler(serve::SchedulerArgs),
    /// Run a scheduler's tasks
    #[command(after_help = EXAMPLES)]
    Executor(serve::ExecutorArgs),
    /// Print a script that completes commands and flags in your shell
    #[command(after_help = "Example:\n  skipstone-cluster completions bash")]
    Completions(Completions),
}

#[derive(Args)]
struct Query {
    /// Parts of each scan and shuffle; best at about twice the executors' threads
    #[arg(long, value_name = "N", default_value_t = Cluster::PARTITIONS as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(2..=8192))]
    partitions: u16,

    #[command(flatten)]
    sql: Sql,
}

impl Query {
    /// Runs it on the cluster that `start` gives the scheduler of, once it is known to be good.
    fn run(self, start: impl FnOnce() -> Result<String>) -> Result<()> {
        static INTERRUPTED: AtomicBool = AtomicBool::new(false);
        // The first Ctrl-C cancels the job, and a second waits for nothing.
        skipstone_cli::set_interrupt_handler(|| {
            if INTERRUPTED.swap(true, Relaxed) {
                skipstone_cli::exit_interrupted();
            }
        });
        let interrupt = Some(Interrupt::new(|| INTERRUPTED.load(Relaxed)));
        self.sql.with_absolute_path()?.run_by(|query, options| {
            let cluster = Cluster { scheduler: start()?, partitions: self.partitions.into() };
            let rows = cluster.execute(query, QueryOptions { interrupt, ..options });
            rows.map_err(|error| anyhow!(skipstone_datafusion::message(&error)))
        })
    }
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Local { executors, query } => {
            let mut processes = local::Processes::default();
            query.run(|| processes.start(executors.into()))
        }
        Command::Client { scheduler: (host, port), query } => {
            query.run(|| Ok(format!("{host}:{port}")))
        }
        Command::Scheduler(scheduler) => scheduler.run(),
        Command::Executor(executor) => executor.run(),
        Command::Completions(completions) => completions.run(Command::command()),
    };
    skipstone_cli::exit_status(outcome).into()
}

#[test]
fn the_flags_are_consistent() {
    Command::command().debug_assert();
}
