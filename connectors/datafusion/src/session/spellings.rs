//! Names that match in any letter case, quoted or not.
//!
//! DataFusion is shown every name in lower case, in tables and in queries alike. A result's columns
//! then get back the spelling of their table, or of their alias.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::plan_err;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace, Word};

use super::{files, limits};

/// The spelling of each name, by its lower case.
type Spelt = HashMap<String, String>;

/// How a query spells the names that follow AS, and all its other words.
#[derive(Clone, Debug, Default)]
pub(super) struct Written {
    aliases: Spelt,
    words: Spelt,
    /// Whether anything in it could be the path of a file.
    pub has_path: bool,
}

impl Written {
    pub fn list_words(&self) -> impl Iterator<Item = String> {
        self.words.keys().cloned()
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.words.contains_key(&name.to_lowercase())
    }
}

/// How each table that a query has named spells its columns.
#[derive(Debug, Default)]
pub(crate) struct Spellings(Mutex<HashMap<String, Spelt>>);

impl Spellings {
    /// The `schema` of `table` in lower case.
    pub fn fold(&self, table: &str, schema: &Schema) -> SchemaRef {
        let names = distinct(schema.fields().iter().map(|field| field.name().clone()).collect());
        let mut lower = names.iter().map(|name| name.to_lowercase());
        let folded = with_names(schema, |_| lower.next());
        let spelt = names.into_iter().map(|name| (name.to_lowercase(), name)).collect();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(table.to_owned(), spelt);
        folded
    }

    /// The names of the columns of `plan`, as its aliases, its tables or its words spell them.
    pub(super) fn restore(&self, plan: &LogicalPlan, written: &Written) -> Vec<String> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scanned = Vec::new();
        let _ = plan.apply(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                scanned.extend(known.get(scan.table_name.table()));
            }
            Ok(TreeNodeRecursion::Continue)
        });
        let names = plan.schema().iter().map(|(table, field)| {
            let own = table.and_then(|table| known.get(table.table()));
            let sources = [&written.aliases].into_iter().chain(own).chain(scanned.iter().copied());
            let spelt = sources.chain([&written.words]).find_map(|names| names.get(field.name()));
            spelt.unwrap_or(field.name()).clone()
        });
        distinct(names.collect())
    }
}

/// `names`, with `_1` and so on after any that repeats an earlier one in some letter case.
fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let repeats: Vec<_> =
        names.iter_mut().filter(|name| !taken.insert(name.to_lowercase())).collect();
    for name in repeats {
        let free =
            (1..).map(|n| format!("{name}_{n}")).find(|new| taken.insert(new.to_lowercase()));
        *name = free.unwrap_or_default();
    }
    names
}

pub(super) fn with_names(
    schema: &Schema,
    mut rename: impl FnMut(&str) -> Option<String>,
) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| match rename(field.name()) {
        Some(name) => Arc::new((**field).clone().with_name(name)),
        None => Arc::clone(field),
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// `batch` under the names of `schema`.
pub(super) fn renamed(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.into_parts();
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    limits::check_length(sql)?;
    let tokens =
        Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(ParserError::from)?;
    limits::check_tokens(&tokens)?;
    Ok(with_whole_numbers(tokens))
}

/// The statements of `tokens` with their names in lower case, and how they are spelt.
pub(super) fn parse(mut tokens: Vec<TokenWithSpan>) -> Result<(VecDeque<Statement>, Written)> {
    let (mut written, mut previous) = (Written::default(), Keyword::NoKeyword);
    for token in &mut tokens {
        previous = match &mut token.token {
            Token::Whitespace(Whitespace::SingleLineComment { comment, .. })
                if comment.trim_end().contains('\r') =>
            {
                return plan_err!(
                    "a comment's line ends with CR alone: save the SQL with LF or CRLF"
                );
            }
            Token::Whitespace(_) => continue,
            Token::Word(word) if files::is_file(&word.value) => {
                written.has_path = true;
                Keyword::NoKeyword
            }
            Token::Word(word) => {
                let lower = word.value.to_lowercase();
                let spelt = std::mem::replace(&mut word.value, lower);
                let is_alias = previous == Keyword::AS;
                let names = if is_alias { &mut written.aliases } else { &mut written.words };
                names.entry(word.value.clone()).or_insert(spelt);
                word.keyword
            }
            other => {
                written.has_path |=
                    matches!(other, Token::SingleQuotedString(text) if files::could_be_path(text));
                Keyword::NoKeyword
            }
        };
    }
    Ok((DFParserBuilder::new(tokens).build()?.parse_statements()?, written))
}

/// Joins the parts of `1_000`, which would be read as 1 under the alias `_000`.
fn with_whole_numbers(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    tokens.dedup_by(|next, number| match (&mut number.token, &next.token) {
        (Token::Number(digits, _), Token::Word(Word { value, quote_style: None, .. }))
            if value.starts_with('_') =>
        {
            digits.extend(value.chars().filter(|&letter| letter != '_'));
            true
        }
        (Token::Number(digits, _), Token::Number(fraction, _)) => {
            digits.push_str(fraction);
            true
        }
        _ => false,
    });
    tokens
}
