//! `skipstone completions`: a script with which a shell completes the commands and their flags.

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use crate::output::Destination;

const EXAMPLES: &str = "\
Examples:
  skipstone completions fish > ~/.config/fish/completions/skipstone.fish
  echo 'source <(skipstone completions bash)' >> ~/.bashrc
  echo 'source <(skipstone completions zsh)' >> ~/.zshrc";

/// The shell to write completions for.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    /// Prints the script for `program`.
    pub fn run(self, mut program: Command) -> Result<()> {
        let (name, mut script) = (program.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut program, &name, &mut script);
        // For Bash, `clap_complete` spells a hyphen in the program's name in two ways, which never meet.
        let script = String::from_utf8(script)?
            .replace(&name.replace('-', "__subcmd__"), &name.replace('-', "__"));
        Destination::open(None)?.write(script.as_bytes())
    }
}
