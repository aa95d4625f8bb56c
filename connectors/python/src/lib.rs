//! The compiled part of the `skipstone` package. The Python beside it gives it its manners.
//!
//! Whatever can take long releases the GIL and watches for Ctrl-C.

mod errors;
mod export;
mod query;
mod remote;
mod rows;
mod signals;
mod sql;
mod tables;
mod values;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, and returns its exit status.
#[pyfunction]
fn cli(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| skipstone_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::cli;
    #[pymodule_export]
    use super::query::Query;
    #[pymodule_export]
    use super::remote::is_remote;
    #[pymodule_export]
    use super::rows::{Profile, Run};
    #[pymodule_export]
    use super::sql::{Session, SqlQuery};
    #[pymodule_export]
    use super::tables::{Table, TableCache, compact, load_files, load_rows, table_names, verify};
    #[pymodule_export]
    use super::values::Batches;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
