//! The engine, end to end, through its public API. One binary, because linking is the slow part.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod arriving;
mod conversions;
mod crashes;
mod damage;
mod encodings;
mod erasure;
mod evolution;
mod filters;
mod fixtures;
mod format;
mod global_filters;
mod joins;
mod key_table;
mod operating_system;
mod planning;
mod predicates;
mod processes;
mod pruning;
mod reads;
mod remote;
mod round_trip;
mod shuffle;
mod simulated_disk;
mod sorting;
mod streaming;
mod traps;
mod wide_tables;
