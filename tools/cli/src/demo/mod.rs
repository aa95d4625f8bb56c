//! `skipstone demo`: makes two CSV files, loads them and joins them, by the commands it prints.
//!
//! It works only in a directory that is new, empty or marked by an earlier run, and there replaces
//! only the files that it made.

mod sample;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{Args, Parser};
use skipstone::format_count;

use crate::Cli;
use crate::terminal::show;

const MARKER: &str = ".skipstone-demo";
const MARKER_TEXT: &str =
    "`skipstone demo` replaces users.csv, events.csv and the tables users and events here.\n";

const EXAMPLES: &str = "\
Examples:
  skipstone demo
  skipstone demo big-demo --rows 20000000";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Demo {
    /// Where to put the sample files and tables
    #[arg(default_value = "skipstone-demo")]
    dir: String,

    /// Rows in the big table
    #[arg(long, value_name = "N", default_value_t = 2_000_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(100_000..))]
    rows: u32,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let path = |name: &str| Path::new(&self.dir).join(name).display().to_string();
        let [users, events] = ["users", "events"].map(path);
        let [users_csv, events_csv] = ["users.csv", "events.csv"].map(path);
        claim(Path::new(&self.dir))?;

        let user_count = self.rows / 5;
        show(&format!(
            "Writing {} users and {} events to CSV files in {}",
            format_count(user_count.into()),
            format_count(self.rows.into()),
            self.dir
        ))?;
        sample::write_users(&users_csv, user_count)
            .and_then(|()| sample::write_events(&events_csv, self.rows, user_count))
            .and_then(|()| [&users, &events].into_iter().try_for_each(|table| remove_table(table)))
            .with_context(|| format!("cannot write in {}", self.dir))?;

        run_command(&["load", &users, &users_csv])?;
        run_command(&["load", &events, &events_csv])?;
        show(
            "\nWhat did the enterprise users in Iceland buy? Events are in time order, so each\n\
             user's are scattered and zone maps cannot find them. The page blooms can.",
        )?;
        let condition = "plan = 'enterprise' AND country = 'Iceland' AND action = 'purchase'";
        let join = ["join", &events, "--inner", &users, "user_id"];
        let rest = ["--where", condition, "--select", "time,user_id,name,amount", "--profile"];
        run_command(&[join, rest].concat())
    }
}

fn claim(dir: &Path) -> Result<()> {
    skipstone::storage::Location::from(dir).writable()?;
    let cannot_use = || format!("cannot use {}", dir.display());
    fs::create_dir_all(dir).with_context(cannot_use)?;
    if !dir.join(MARKER).exists() && dir.read_dir().with_context(cannot_use)?.next().is_some() {
        bail!(
            "{} holds files that the demo did not make. Name a new directory: skipstone demo DIR",
            dir.display()
        );
    }
    fs::write(dir.join(MARKER), MARKER_TEXT).with_context(cannot_use)
}

/// Removes a table's own files, and leaves any others in its directory.
fn remove_table(dir: &str) -> io::Result<()> {
    match fs::symlink_metadata(dir) {
        Ok(found) if found.is_dir() => {}
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => return Ok(()),
    }
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let extension = path.extension().unwrap_or_default();
        if path.ends_with("manifest") || extension == "seg" || extension == "list" {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// Prints the command as a shell would take it, and runs it in this process.
fn run_command(arguments: &[&str]) -> Result<()> {
    // In the Python package, the process is the interpreter.
    let program = std::env::args_os().next().filter(|path| Path::new(path).ends_with("skipstone"));
    let program = program.as_ref().map_or("skipstone".into(), |path| path.to_string_lossy());
    let words = [&[&*program], arguments].concat();
    let line = shlex::try_join(words.iter().copied())?;
    show(&format!("\n$ {line}"))?;
    Cli::try_parse_from(words)?.run()
}
