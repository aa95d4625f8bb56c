//! Text for people. Whatever it quotes, nothing in it but a line break can drive a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use skipstone::{is_printable, printable};

use crate::progress;

/// `text` with every control character escaped, except line breaks.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// Writes a line to standard output.
pub fn show(text: &str) -> io::Result<()> {
    progress::around(|| writeln!(io::stdout(), "{}", printable_lines(text)))
}

/// Writes the summary of a committed change to standard output, or failing that to standard error.
///
/// The command must still succeed: a caller that saw it fail would repeat the change.
pub fn print_commit_summary(summary: &str) {
    if let Err(error) = show(summary)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        tell(&format!("{summary}\nwarning: cannot write that to standard output: {error}"));
    }
}

/// Writes JSON, escaping even the characters that JSON lets through and a terminal would obey.
pub fn json_for_terminal(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    struct Escaping;
    impl Formatter for Escaping {
        fn write_string_fragment<W: Write + ?Sized>(
            &mut self,
            out: &mut W,
            text: &str,
        ) -> io::Result<()> {
            text.chars().try_for_each(|c| match is_printable(c) {
                true => out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes()),
                false => write!(out, "\\u{:04x}", u32::from(c)),
            })
        }

        fn write_raw_fragment<W: Write + ?Sized>(
            &mut self,
            out: &mut W,
            json: &str,
        ) -> io::Result<()> {
            self.write_string_fragment(out, json)
        }
    }
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Escaping))?)
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub fn tell(text: &str) {
    let _ = progress::around(|| io::stderr().write_all((printable_lines(text) + "\n").as_bytes()));
}

/// The width of the terminal on standard output, or else what `COLUMNS` says.
pub fn width() -> Option<usize> {
    let measured = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    measured.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
}
