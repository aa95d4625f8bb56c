//! The `scheduler` and `executor` commands. Each prints one line once it is ready, which ends with
//! its address, and logs to standard error.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use skipstone_ballista::{Executor, Scheduler};
use tokio::runtime::Runtime;

use crate::SCHEDULER;

#[derive(Args)]
pub struct SchedulerArgs {
    /// Where to listen. Whoever can reach it can read any table that the executors can
    #[arg(long, value_name = "IP:PORT", default_value = SCHEDULER)]
    listen: SocketAddr,

    /// Give an executor's work to the others once it has been silent this long
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u64).range(6..=86_400))]
    executor_timeout: u64,

    #[command(flatten)]
    life: Life,
}

#[derive(Args)]
pub struct ExecutorArgs {
    /// The scheduler's address
    #[arg(long, value_name = "HOST:PORT", default_value = SCHEDULER, value_parser = host_and_port)]
    scheduler: (String, u16),

    /// Where to serve rows to clients and other executors; port 0 is any that is free
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:0")]
    listen: SocketAddr,

    /// The name by which the others reach this machine [default: the address of --listen]
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,

    /// Work on at most N partitions at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// The memory for joins, aggregates and sorts, as in 16GiB [default: 70% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = skipstone_cli::memory_limit)]
    memory_limit: Option<usize>,

    /// Where to keep shuffled and spilled rows [default: the system's temporary directory]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,

    #[command(flatten)]
    life: Life,
}

#[derive(Args)]
struct Life {
    /// Stop when standard input ends, as it does when the process that holds it goes
    #[arg(long)]
    stop_with_stdin: bool,
}

impl Life {
    fn serve(&self, server: impl Future<Output = ballista_core::error::Result<()>>) -> Result<()> {
        // Ballista logs an error whenever a join has no need of the rest of a shuffle.
        let quiet = "warn,ballista_core::execution_plans::shuffle_reader=off";
        env_logger::Builder::from_env(env_logger::Env::default().default_filter_or(quiet)).init();
        let input_ends = async {
            match self.stop_with_stdin {
                true => tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await,
                false => std::future::pending().await,
            }
        };
        let runtime = Runtime::new()?;
        let outcome = runtime.block_on(async {
            tokio::select! {
                outcome = server => outcome,
                _ = input_ends => Ok(()),
            }
        });
        runtime.shutdown_background();
        Ok(outcome?)
    }
}

pub fn host_and_port(text: &str) -> Result<(String, u16), &'static str> {
    let is_host =
        |host: &str| host.chars().all(|c| c.is_ascii_alphanumeric() || "._-[:]".contains(c));
    let parts = text.rsplit_once(':').filter(|(host, _)| !host.is_empty() && is_host(host));
    parts
        .and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)))
        .ok_or("write it as HOST:PORT")
}

/// Restarts this process with thread stacks that fit the deepest plan that a `Session` accepts.
/// Ballista starts the threads that run tasks, and only this variable sets their stack size.
fn ensure_large_stacks() -> Result<()> {
    #[cfg(unix)]
    if std::env::var_os("RUST_MIN_STACK").is_none() {
        const STACK_BYTES: usize = 256 << 20;
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.args(std::env::args_os().skip(1)).env("RUST_MIN_STACK", STACK_BYTES.to_string());
        let error = std::os::unix::process::CommandExt::exec(&mut command);
        return Err(error).context("cannot restart with RUST_MIN_STACK set");
    }
    Ok(())
}

fn announce(role: &str, address: SocketAddr) {
    // A server has no less to do if nobody reads this.
    let _ = writeln!(io::stdout(), "{role} ready on {address}");
}

impl SchedulerArgs {
    pub fn run(self) -> Result<()> {
        ensure_large_stacks()?;
        let (listen, executor_timeout) = (self.listen, Duration::from_secs(self.executor_timeout));
        let server =
            Scheduler { listen, executor_timeout }.run(|address| announce("scheduler", address));
        self.life.serve(server).with_context(|| format!("the scheduler on {listen} stopped"))
    }
}

impl ExecutorArgs {
    pub fn run(self) -> Result<()> {
        ensure_large_stacks()?;
        let Self { scheduler, listen, advertise, threads, memory_limit, temp_dir, life } = self;
        if listen.ip().is_unspecified() && advertise.is_none() {
            bail!(
                "the others cannot reach {}: name this machine with --advertise HOST",
                listen.ip()
            );
        }
        let temp_dir = temp_dir.unwrap_or_else(std::env::temp_dir);
        let work_dir = tempfile::TempDir::with_prefix_in("skipstone-executor-", &temp_dir)
            .with_context(|| format!("cannot write in {}", temp_dir.display()))?;
        let executor = Executor {
            scheduler,
            listen,
            advertise,
            threads: threads.map_or(std::thread::available_parallelism()?.get(), usize::from),
            memory_limit,
            work_dir: work_dir.path().to_owned(),
        };
        // A task opens a file for each shuffle partition.
        ballista_executor::executor_process::raise_open_file_limit();
        let server = executor.run(|address| announce("executor", address));
        life.serve(server).with_context(|| format!("the executor on {listen} stopped"))
    }
}
