//! SQL through the connector gives SQL's answers, and prunes while it does.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod habits;
mod key_files;
mod pruning;
mod random;
mod register;
mod session;
mod traps;
mod twins;
mod versions;
