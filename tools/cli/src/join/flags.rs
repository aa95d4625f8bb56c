//! Which joins does the command line ask for, in what order, and with which modifiers?
//!
//! clap keeps each flag's values apart, so their order is rebuilt from their positions.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches, value_parser};
use skipstone::JoinKind;

use crate::{names, usage_error};

const KINDS: [(&str, JoinKind, &str); 8] = [
    ("inner", JoinKind::Inner, "Each matching pair of rows"),
    ("left", JoinKind::Left, "Matching pairs, and probe rows with no match"),
    ("right", JoinKind::Right, "Matching pairs, and BUILD rows with no match"),
    ("full", JoinKind::Full, "Matching pairs, and either side's rows with no match"),
    ("semi", JoinKind::Semi, "Probe rows that have a match"),
    ("anti", JoinKind::Anti, "Probe rows that have none"),
    ("right-semi", JoinKind::RightSemi, "BUILD rows that have a match"),
    ("right-anti", JoinKind::RightAnti, "BUILD rows that have none"),
];

/// Each has its value's name, unless it is a switch.
const MODIFIERS: [(&str, Option<&str>, &str); 4] = [
    ("as", Some("NAME"), "Call BUILD by this name"),
    ("on", Some("EXPR"), "Rows match only if this SQL condition holds too"),
    ("null-safe", None, "NULL keys match each other"),
    ("not-in", None, "Give --anti the rule of SQL's NOT IN, under which NULL might match anything"),
];

pub struct JoinFlags(pub Vec<JoinFlag>);

/// One join flag, and the modifiers that follow it.
pub struct JoinFlag {
    pub kind: JoinKind,
    pub build: PathBuf,
    /// Pairs of a probe column and a build column.
    pub keys: Vec<(String, String)>,
    pub alias: Option<String>,
    pub conditions: Vec<String>,
    pub null_safe: bool,
    pub not_in: bool,
}

impl JoinFlag {
    pub fn new(kind: JoinKind, build: &OsString, keys: &OsString) -> Result<Self, clap::Error> {
        let keys = keys.to_string_lossy();
        let pair = |text| match &names::split(text, '=').map(names::unquote).collect::<Vec<_>>()[..]
        {
            [shared] if !shared.is_empty() => Some((shared.clone(), shared.clone())),
            [a, b] if !a.is_empty() && !b.is_empty() => Some((a.clone(), b.clone())),
            _ => None,
        };
        let pairs = names::split(&keys, ',').map(pair).collect::<Option<_>>().ok_or_else(|| {
            usage_error(format!("KEYS is probe_col=build_col[,...] or a shared name, not {keys:?}"))
        })?;
        Ok(Self {
            kind,
            build: build.into(),
            keys: pairs,
            alias: None,
            conditions: Vec::new(),
            null_safe: false,
            not_in: false,
        })
    }

    pub fn reads_stdin(&self) -> bool {
        self.build.as_os_str() == "-"
    }

    fn modify(&mut self, flag: &str, value: &str) -> Result<(), clap::Error> {
        match flag {
            "as" if self.alias.is_some() => return Err(usage_error("a join takes one --as")),
            "as" => self.alias = Some(value.to_owned()),
            "on" => self.conditions.push(value.to_owned()),
            "null-safe" => self.null_safe = true,
            _ => self.not_in = true,
        }
        if self.not_in && (self.kind != JoinKind::Anti || self.null_safe) {
            return Err(usage_error("--not-in goes after --anti, and not with --null-safe"));
        }
        Ok(())
    }
}

/// The values of `flag`, each with its position on the command line.
fn placed<'a, T: Clone + Send + Sync + 'static>(
    matches: &'a ArgMatches,
    flag: &str,
) -> Vec<(usize, &'a T)> {
    let positions = matches.indices_of(flag).into_iter().flatten();
    positions.zip(matches.get_many(flag).into_iter().flatten()).collect()
}

impl FromArgMatches for JoinFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut joins = Vec::new();
        for (flag, kind, _) in KINDS {
            for &[(position, build), (_, keys)] in placed(matches, flag).as_chunks().0 {
                joins.push((position, JoinFlag::new(kind, build, keys)?));
            }
        }
        joins.sort_by_key(|join| join.0);
        for (flag, ..) in MODIFIERS {
            for (position, value) in placed::<String>(matches, flag) {
                let join = joins.iter_mut().rfind(|join| join.0 < position).ok_or_else(|| {
                    usage_error(format!("--{flag} goes after the join that it belongs to"))
                })?;
                join.1.modify(flag, value)?;
            }
        }
        if joins.iter().filter(|join| join.1.reads_stdin()).count() > 1 {
            return Err(usage_error("standard input can be read only once"));
        }
        Ok(Self(joins.into_iter().map(|join| join.1).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl Args for JoinFlags {
    fn augment_args(command: Command) -> Command {
        let repeated = |flag, help| Arg::new(flag).long(flag).help(help).action(ArgAction::Append);
        let kinds = KINDS.map(|(flag, _, help)| {
            let arg = repeated(flag, help).value_names(["BUILD", "KEYS"]).num_args(2);
            arg.value_parser(value_parser!(OsString)).help_heading("Joins")
        });
        let modifiers = MODIFIERS.map(|(flag, value, help)| {
            let arg = repeated(flag, help).help_heading("After a join");
            match value {
                Some(name) => arg.value_name(name).allow_hyphen_values(true),
                // A plain switch would remember only its last position.
                None => arg.num_args(0).default_missing_value(""),
            }
        });
        let any_join = ArgGroup::new("joins").args(KINDS.map(|kind| kind.0));
        command.args(kinds).args(modifiers).group(any_join.required(true).multiple(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
