//! Does a real cluster, of a scheduler and two executors on loopback, give one process's rows?

#![expect(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod command;
mod failures;
mod filters;
mod polls;
mod random;
mod resources;
mod servers;
mod subqueries;
