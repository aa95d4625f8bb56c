//! The flags that say where a query's rows and its profile go, and the writing of both.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use skipstone::{Profile, Query, ScanProfile, counted};

use crate::output::table::Shown;
use crate::output::{self, Destination, Format, ResultRows};
use crate::progress::{Progress, Status};
use crate::terminal::{json_for_terminal, tell};
use crate::{html, usage_error};

/// Where the rows and the profile go.
#[derive(Args)]
pub struct OutputArgs {
    /// Stop after N rows
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,

    /// Print only the number of rows
    #[arg(long)]
    pub count: bool,

    /// How to write the rows [default: table on a terminal, otherwise csv]
    #[arg(long)]
    format: Option<Format>,

    /// Write to FILE, in the format that its extension names
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    profile: ProfileArgs,
}

impl OutputArgs {
    /// Starts a query once the flags are known to be good, and writes its rows and its profile.
    /// `recount` is the query again, if that is a quicker way to count the rows that a table leaves out.
    pub fn write<R: ResultRows>(
        &self,
        start: impl FnOnce() -> Result<R>,
        recount: Option<Query>,
    ) -> Result<()> {
        let format = Format::choose(self.format, self.output.as_deref())?;
        if format.is_binary() && self.count {
            return Err(usage_error("--count prints a number, not Arrow or Parquet").into());
        }
        let place = |file: &Option<PathBuf>| std::path::absolute(file.as_ref()?).ok();
        if self.output.is_some() && place(&self.output) == place(&self.profile.profile_html) {
            return Err(usage_error("give --output and --profile-html a file each").into());
        }
        let mut out = Destination::open(self.output.as_deref())?;
        if format.is_binary() && out.is_terminal() {
            let problem = "Arrow and Parquet are not text. Give --output FILE, or use a pipe";
            return Err(usage_error(problem).into());
        }
        let profile = self.profile.open()?;
        let progress = Progress::start("Querying");
        let rows = &mut start()?;
        if let Some(watcher) = rows.watcher() {
            progress.follow(move || pages_done(&watcher()));
        }
        // A profile must cover the whole query.
        let shown =
            Shown { limit: self.limit, recount: recount.filter(|_| !self.profile.is_wanted()) };
        let written = match format {
            _ if self.count => output::count(rows, &mut out),
            Format::Table => output::table::write(rows, shown, &mut out),
            Format::Csv => output::csv::write(rows, &mut out),
            Format::Json => output::json::write_array(rows, &mut out),
            Format::Jsonl => output::json::write_lines(rows, &mut out),
            Format::Arrow => output::arrow::write_stream(rows, &mut out),
            Format::ArrowFile => output::arrow::write_file(rows, &mut out),
            Format::Parquet => output::parquet::write(rows, &mut out),
        };
        drop(progress);
        let finished = written.and_then(|()| out.finish());
        finished.and(profile.tell(|| rows.profile()))
    }
}

fn pages_done(profile: &Profile) -> Status {
    let sum = |pages: fn(&ScanProfile) -> u64| profile.scans.iter().map(pages).sum::<u64>();
    let read = sum(|scan| scan.pages_read);
    let done = read + sum(|scan| scan.pages_pruned_by_zone_map + scan.pages_pruned_by_bloom);
    let detail = format!("{} read", counted(read, "page"));
    Status { action: "Querying", done: Some((done, sum(|scan| scan.pages_total))), detail }
}

#[derive(Clone, Copy, ValueEnum)]
enum ProfileForm {
    Text,
    Json,
}

#[derive(Args)]
pub struct ProfileArgs {
    /// Show what was read and skipped, on standard error
    #[arg(long = "profile", value_name = "FORM", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "text")]
    form: Option<ProfileForm>,

    /// Write the profile to FILE as a self-contained page, with a map of the pages pruned
    #[arg(long, value_name = "FILE")]
    profile_html: Option<PathBuf>,
}

impl ProfileArgs {
    fn is_wanted(&self) -> bool {
        self.form.is_some() || self.profile_html.is_some()
    }

    /// Opens the page's file, so that a bad path is found before any work is done.
    pub fn open(&self) -> Result<ProfileOutput> {
        let html = self.profile_html.as_deref().map(|file| Destination::open(Some(file)));
        Ok(ProfileOutput { form: self.form, html: html.transpose()? })
    }
}

pub struct ProfileOutput {
    form: Option<ProfileForm>,
    html: Option<Destination>,
}

impl ProfileOutput {
    pub fn tell(self, profile: impl FnOnce() -> Profile) -> Result<()> {
        let Some(profile) = (self.form.is_some() || self.html.is_some()).then(profile) else {
            return Ok(());
        };
        match self.form {
            Some(ProfileForm::Text) => tell(&format!("\n{profile}")),
            Some(ProfileForm::Json) => {
                let mut json = Vec::new();
                json_for_terminal(&mut json, &profile)?;
                tell(&String::from_utf8_lossy(&json));
            }
            None => {}
        }
        self.html.into_iter().try_for_each(|file| html::write(file, html::of_profile(&profile)?))
    }
}
