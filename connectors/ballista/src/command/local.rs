//! A cluster of this program's own processes, on loopback, which end when this one does.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Processes(Vec<Child>);

impl Processes {
    /// Starts a scheduler and `executors` executors, and returns the scheduler's address.
    pub fn start(&mut self, executors: usize) -> Result<String> {
        let scheduler = self.serve(&["scheduler", "--listen", "127.0.0.1:0"])?;
        let threads = std::thread::available_parallelism()?.get().div_ceil(executors).to_string();
        let memory = (skipstone::default_memory_limit() / executors).to_string();
        for _ in 0..executors {
            self.serve(&[
                "executor",
                "--scheduler",
                &scheduler,
                "--threads",
                &threads,
                "--memory-limit",
                &memory,
            ])?;
        }
        Ok(scheduler)
    }

    /// Starts a server, and returns its address once it is ready.
    fn serve(&mut self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(arguments)
            .arg("--stop-with-stdin")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        // The client tells of any failure itself.
        command.env("RUST_LOG", std::env::var_os("RUST_LOG").unwrap_or("off".into()));
        // Ctrl-C is for the client, which cancels its job before it stops them.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = self.0.push_mut(command.spawn()?);
        let line = child.stdout.take().and_then(|out| BufReader::new(out).lines().next()?.ok());
        let address = line.as_deref().and_then(|line| line.rsplit(' ').next());
        address.map(str::to_owned).with_context(|| format!("the {} did not start", arguments[0]))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // Waiting closes a child's standard input.
        self.0.iter_mut().rev().for_each(|child| _ = child.wait());
    }
}
