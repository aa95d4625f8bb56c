//! Shows on standard error that long work is going on, and how far it has come.
//!
//! Nothing is drawn unless standard error is a terminal and the work has taken half a second.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use skipstone::{counted, format_count};

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// What a piece of work has done so far.
#[derive(Clone, Default)]
pub struct Status {
    /// What it is doing, as in "Loading".
    pub action: &'static str,
    /// How many of how many, if that is known.
    pub done: Option<(u64, u64)>,
    /// The same in words.
    pub detail: String,
}

type Source = Box<dyn Fn() -> Status + Send>;

/// The bar, and what to ask for its status. The process shows one at a time.
static SHOWN: Mutex<Option<(Arc<ProgressBar>, Source)>> = Mutex::new(None);

fn shown() -> MutexGuard<'static, Option<(Arc<ProgressBar>, Source)>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it clears the line.
pub struct Progress(());

impl Progress {
    pub fn start(action: &'static str) -> Self {
        if io::stderr().is_terminal() {
            let bar = Arc::new(ProgressBar::hidden());
            let drawn = Arc::downgrade(&bar);
            *shown() = Some((bar, Box::new(move || Status { action, ..Status::default() })));
            thread::spawn(move || keep_drawing(&drawn));
        }
        Self(())
    }

    /// Shows nothing if the work `reads_stdin`, and the user is typing that.
    pub fn of_input(action: &'static str, reads_stdin: bool) -> Self {
        if reads_stdin && io::stdin().is_terminal() { Self(()) } else { Self::start(action) }
    }

    pub fn set(&self, status: Status) {
        self.follow(move || status.clone());
    }

    /// What to tell of each segment that `action` has finished, and of how many there are.
    pub fn of_segments(action: &'static str) -> impl Fn(usize, usize) + Sync {
        let progress = Self::start(action);
        move |done, all| {
            let (done, all) = (done as u64, all as u64);
            let detail = format!("{} of {}", format_count(done), counted(all, "segment"));
            progress.set(Status { action, done: Some((done, all)), detail });
        }
    }

    /// Has `source` asked each time that the line is drawn.
    pub fn follow(&self, source: impl Fn() -> Status + Send + 'static) {
        if let Some((_, known)) = &mut *shown() {
            *known = Box::new(source);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        end();
    }
}

/// Clears the line for good, as before results are written beside it.
pub fn end() {
    if let Some((bar, _)) = shown().take() {
        bar.finish_and_clear();
    }
}

/// Clears the line while `write` runs.
pub fn around<T>(write: impl FnOnce() -> T) -> T {
    match &*shown() {
        Some((bar, _)) => bar.suspend(write),
        None => write(),
    }
}

fn keep_drawing(ours: &Weak<ProgressBar>) {
    thread::sleep(DELAY);
    while draw(ours).is_some() {
        thread::sleep(TICK);
    }
}

fn draw(ours: &Weak<ProgressBar>) -> Option<()> {
    let shown = shown();
    let (bar, Status { action, done, detail }) = (ours.upgrade()?, shown.as_ref()?.1());
    let template = match done.filter(|(done, all)| done < all) {
        Some(_) => "{spinner} {prefix} {bar:12} {percent}% {elapsed} {wide_msg}",
        None => "{spinner} {prefix} {elapsed} {wide_msg}",
    };
    bar.set_style(ProgressStyle::with_template(template).ok()?);
    let (position, length) = done.unwrap_or_default();
    bar.set_length(length);
    bar.set_position(position);
    bar.set_prefix(action);
    bar.set_message(detail);
    if bar.is_hidden() {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.tick();
    Some(())
}
