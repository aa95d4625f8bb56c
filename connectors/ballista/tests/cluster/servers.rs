//! A cluster's processes, and a database to ask both them and one process about.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::pretty::pretty_format_batches;
use skipstone::{Interrupt, JoinStrategy, Profile, QueryOptions, ScanProfile};
use skipstone_ballista::{Cluster, ClusterRows};
use skipstone_datafusion::Session;
use skipstone_tests::{Relation, layout};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_skipstone-cluster");

/// They stop when this is dropped, or the tests end.
pub struct Servers {
    pub cluster: Cluster,
    /// The scheduler, and then the executors.
    pub processes: Vec<Child>,
    work: TempDir,
}

/// For the tests that do it no harm.
pub static SHARED: LazyLock<Servers> = LazyLock::new(|| Servers::start(2, 20));

impl Servers {
    pub fn start(executors: usize, timeout_seconds: u32) -> Self {
        let work = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut servers = Self { cluster: Cluster::new(""), processes: Vec::new(), work };
        let timeout = format!("--executor-timeout={timeout_seconds}");
        let scheduler = servers.serve(&["scheduler", "--listen=127.0.0.1:0", &timeout]);
        for _ in 0..executors {
            servers.add_executor(&scheduler, &[]);
        }
        servers.cluster = Cluster { scheduler, partitions: 3 };
        servers
    }

    /// Starts an executor of two threads. The system's temporary directory does not exist for it.
    pub fn add_executor(&mut self, scheduler: &str, flags: &[&str]) {
        let temp_dir = format!("--temp-dir={}", self.work.path().display());
        self.serve(
            &[&["executor", "--scheduler", scheduler, "--threads=2", &temp_dir], flags].concat(),
        );
    }

    fn serve(&mut self, arguments: &[&str]) -> String {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).arg("--stop-with-stdin").env("RUST_LOG", "off");
        command.env("TMPDIR", self.work.path().join("missing"));
        let child = self
            .processes
            .push_mut(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        line.rsplit(' ').next().unwrap().to_owned()
    }

    /// How many executors have begun to write the files of a job's `stage`.
    pub fn executors_in(&self, stage: usize) -> usize {
        let within =
            |path: &Path| path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let has_begun =
            |work: &PathBuf| within(work).any(|job| job.join(stage.to_string()).exists());
        within(self.work.path()).filter(has_begun).count()
    }
}

pub fn shuffled() -> QueryOptions {
    QueryOptions { strategy: Some(JoinStrategy::Shuffle), ..QueryOptions::default() }
}

/// Returns options that interrupt a query `seconds` from now.
pub fn interrupt_after(seconds: u64) -> QueryOptions {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let interrupt = Some(Interrupt::new(move || Instant::now() > deadline));
    QueryOptions { interrupt, ..QueryOptions::default() }
}

pub struct Database {
    pub directory: TempDir,
    session: Session,
}

impl Database {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            session: Session::open(directory.path(), &QueryOptions::default()).unwrap(),
            directory,
        }
    }

    /// 20,000 events in 10 segments, in the order of `day`, of 2,000 scattered users in 50 towns.
    pub fn shop() -> Self {
        let (shop, mut rng) = (Self::new(), fastrand::Rng::with_seed(1));
        let store = |name, rows: Relation, index| {
            rows.store_at(&shop.directory.path().join(name), layout(20, 2000, index))
        };
        let events = Relation::of("day", "int32", (0..20_000).map(|row| row / 200))
            .and("user_id", "int64", (0..20_000).map(|_| rng.i64(0..2000)))
            .and("note", "text", (0..20_000).map(|row| format!("the note of event {row}")));
        store("events", events, &["user_id"]);
        store(
            "users",
            Relation::of("user_id", "int64", 0..2000).and(
                "town_id",
                "int32",
                (0..2000).map(|user| user % 50),
            ),
            &[],
        );
        store(
            "towns",
            Relation::of("town_id", "int32", 0..50).and(
                "town",
                "text",
                (0..50).map(|town| format!("t{town}")),
            ),
            &[],
        );
        store(
            "days",
            Relation::of("day", "int32", 0..100).and("week", "int32", (0..100).map(|day| day / 7)),
            &[],
        );
        shop
    }

    /// The rows of `sql` in one process, unless that fails.
    pub fn local(&self, sql: &str) -> Option<Vec<String>> {
        lines(self.session.sql(sql, Vec::new()).ok()?.execute(QueryOptions::default()).ok()?).ok()
    }

    pub fn start(&self, cluster: &Cluster, sql: &str, options: &QueryOptions) -> ClusterRows {
        cluster
            .execute(self.session.sql(sql, Vec::new()).unwrap(), options.clone())
            .unwrap_or_else(|error| panic!("{sql}\n{error}"))
    }

    /// Panics unless the shared cluster gives the rows that one process does.
    pub fn check(&self, sql: &str, options: &QueryOptions) -> Profile {
        let mut rows = self.start(&SHARED.cluster, sql, options);
        let found = lines(&mut rows);
        assert_eq!(found, Ok(self.local(sql).unwrap()), "{sql}\n{options:?}\n{}", rows.profile());
        rows.profile()
    }
}

/// The lines of a table of `rows`, sorted, or the error's message.
pub fn lines(
    rows: impl Iterator<Item = Result<RecordBatch, impl ToString>>,
) -> Result<Vec<String>, String> {
    let mut batches = rows.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    batches.retain(|batch| batch.num_rows() > 0);
    let mut lines: Vec<_> =
        pretty_format_batches(&batches).unwrap().to_string().lines().map(str::to_owned).collect();
    lines.sort_unstable();
    Ok(lines)
}

pub fn scan<'p>(profile: &'p Profile, table: &str) -> &'p ScanProfile {
    profile
        .scans
        .iter()
        .find(|scan| scan.table == table)
        .unwrap_or_else(|| panic!("no {table} in\n{profile}"))
}
