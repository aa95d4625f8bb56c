//! Reads CSV into Skipstone tables ([`load`]) or typed Arrow batches ([`read`]).
//! [`load`] takes Parquet too, and [`ParquetReader`] yields it as batches.
//!
//! Every value in the input has a say in its column's type, and no inferred type changes a value.
//! The first rows give a guess, which is checked while the table is written; if a later value
//! overturns it, the input is read a second time. Memory does not grow with the
//! input. Work runs on rayon's current pool.
//!
//! ```
//! use skipstone_loader::{Input, LoadOptions, read};
//!
//! let csv = Input::reader("prices", "zip,price\n04109,2.75\n10115,3\n".as_bytes());
//! let batches = read(vec![csv], &LoadOptions::default())?;
//! let types: Vec<_> = batches.columns().iter().map(|c| c.column_type.to_string()).collect();
//! assert_eq!(types, ["text", "decimal(18,2)"]);
//! # Ok::<(), skipstone_loader::Error>(())
//! ```

mod columns;
mod csv;
mod decode;
mod error;
mod formats;
mod input;
mod job;
mod key_file;
mod load;
mod options;
mod pandas;
mod parquet;
mod parse;
mod partition;
mod pass;
mod reader;
mod rejects;
mod report;
mod spellings;
mod target;
mod types;
mod typing;

pub use csv::header::is_plain_name;
pub use error::{Error, Location, Problem, Result};
pub use input::Input;
pub use key_file::KeyFile;
pub use load::load;
pub use options::{DateOrder, DecimalMark, Empties, Header, LoadOptions, Mode};
pub use pandas::Period;
pub use parquet::{ParquetProblem, ParquetReader};
pub use reader::{BatchReader, read};
pub use report::{Column, Decision, LoadReport, Phase, Progress};
pub use target::layout_of;

/// The most bytes that one row, and so one field, may take. It also bounds what an unclosed quote can swallow.
pub const MAX_ROW_BYTES: usize = 64 << 20;

/// The most columns that an input may have.
pub const MAX_COLUMNS: usize = 16_384;
