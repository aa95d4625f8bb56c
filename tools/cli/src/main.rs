//! The `skipstone` program. All that it does is in the library, which the Python package runs too.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    skipstone_cli::run(std::env::args_os()).into()
}
