//! Do title lines stand above the header, and where do they end?
//!
//! Lines count as a title only if they are emptier than the rows of the table and the next row is
//! plainly its header. In doubt there is no title, and uneven rows then stop the load.

use super::first_line;
use super::header::{FirstRow, is_label, judge, matches_name};
use super::rows::{Row, Rows};
use super::shape::commonest;
use crate::LoadOptions;
use crate::types::evidence::Evidence;
use crate::types::rules::Rules;

/// Comments, which start with `#`, are not counted.
const MAX_TITLE_ROWS: usize = 32;
const MAX_UNLABELLED_ROWS: usize = 3;

/// The index of the first row beneath the title.
pub fn table_start(rows: &mut Rows, rules: &Rules) -> Option<usize> {
    let first = rows.rows.iter().position(|&row| rows.reach(row) > 0)?;
    // In a single column, a line of spaces is a value.
    let under_empty_rows = first > 0 && rows.rows[first].width > 1;
    header_under_title(rows, rules).or(under_empty_rows.then_some(first))
}

/// The length in bytes of the title above the header of a one-column file.
///
/// Such a title has the shape of the rows, so the header must be an expected name, or else the only
/// label between a blank line or a comment and a column of numbers or dates.
pub fn measure_one_column_title(text: &[u8], options: &LoadOptions) -> Option<usize> {
    const SAMPLE_LINES: usize = 2 * MAX_TITLE_ROWS;
    let rules = Rules::new(options, b',');
    let (mut lines, mut rest) = (Vec::new(), text);
    while !rest.is_empty() && lines.len() < SAMPLE_LINES {
        let (line, next) = first_line(rest);
        let line = line.trim_ascii();
        let unquoted = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\""));
        lines.push((text.len() - rest.len(), unquoted.unwrap_or(line)));
        rest = next;
    }
    let collect_evidence = |lines: &[(usize, &[u8])]| {
        let mut evidence = Evidence::default();
        lines.iter().for_each(|(_, line)| _ = evidence.observe(line, &rules));
        evidence
    };
    let is_expected = |line: &[u8]| {
        let mut names = options.lone_column.iter().chain(&options.expected_names);
        names.any(|name| matches_name(line, name))
    };
    let expected_index = lines.iter().position(|(_, line)| is_expected(line));
    let last_word = || (0..lines.len()).rfind(|&i| collect_evidence(&lines[i..=i]).has_words());
    let index =
        expected_index.or_else(last_word).filter(|index| (1..=MAX_TITLE_ROWS).contains(index))?;

    let (above, beneath) = (&lines[..index], collect_evidence(&lines[index + 1..]));
    let is_set_apart = matches!(above.last()?.1, [] | [b'#', ..]);
    let is_prose = above.iter().all(|(_, line)| line.is_empty() || line.contains(&b' '));
    let has_typed_rows = beneath.has_values() && !beneath.has_words();
    let is_evident = match expected_index {
        Some(_) => is_set_apart || is_prose || has_typed_rows,
        None => is_set_apart && has_typed_rows && options.lone_column.is_none(),
    };
    (is_evident && !collect_evidence(above).has_values()).then_some(lines[index].0)
}

fn header_under_title(rows: &mut Rows, rules: &Rules) -> Option<usize> {
    let filled = |row: &Row| rows.cells(*row).filter(|cell| !cell.is_blank()).count();
    // `#id,name` is as likely a header, and `#rust,al` a row.
    let is_comment = |row: &Row| match rows.cell(*row, 0).raw() {
        [b'#', rest @ ..] => filled(row) == 1 || rest.starts_with(b" ") || rest.starts_with(b"#"),
        _ => false,
    };
    let split: Vec<Row> =
        rows.rows.iter().copied().filter(|&row| row.width > 1 && rows.reach(row) > 0).collect();
    let lower_half = &split[split.len() / 2..];
    let (width, _) = commonest(lower_half.iter().map(|row| row.width as usize))?;
    let typical = || lower_half.iter().filter(|row| row.width as usize == width);
    let reach = typical().map(|&row| rows.reach(row)).max().filter(|&reach| reach > 1)?;

    let is_full = |row: &Row| rows.reach(*row) == reach && filled(row) * 2 > reach;
    let header = rows.rows.iter().position(is_full)?;
    let (above, from_header) = rows.rows.split_at(header);
    let titles: Vec<&Row> = above.iter().filter(|row| filled(row) > 0).collect();
    let last_title = **titles.last()?;
    let (usually_filled, _) = commonest(typical().map(filled))?;
    let is_title = |row: &&Row| match filled(row) {
        // `,name` heads a table whose first column is an index.
        1 => reach > 2 || rows.reach(**row) == 1,
        count => count < usually_filled,
    };
    let prose: Vec<&Row> = titles.iter().copied().filter(|row| !is_comment(row)).collect();
    let fits = |row: &Row| row.width as usize >= reach && (1..=reach).contains(&rows.reach(*row));
    let table: Vec<Row> = from_header.iter().copied().filter(fits).collect();
    if prose.len() > MAX_TITLE_ROWS
        || !prose.iter().all(is_title)
        || table.len() * 2 <= from_header.iter().filter(|row| filled(row) > 0).count()
        || !rows.cells(from_header[0]).all(|cell| is_label(cell.raw(), rules))
    {
        return None;
    }

    // Lines of several fields could be a header and its rows. To be a title, they must be labelled
    // as in `Account:,4711`, or else be few and set apart.
    let set_apart = above.last().is_some_and(|row| filled(row) == 0);
    let is_labelled = |row: &Row| rows.cell(*row, 0).raw().trim_ascii().ends_with(b":");
    let like_rows = prose.iter().filter(|row| filled(row) > 1 && !is_labelled(row)).count();
    if like_rows > if set_apart { MAX_UNLABELLED_ROWS } else { 0 } {
        return None;
    }

    // Over a table of nothing but text, the title itself has to show what it is.
    let is_phrase =
        filled(&last_title) == 1 && rows.cell(last_title, 0).raw().trim_ascii().contains(&b' ');
    let evident = table.len() > prose.len().max(1)
        && (prose.is_empty() || set_apart || (is_phrase && reach > 2));
    match rows.with_only(table, |table| judge(table, reach, rules)) {
        FirstRow::Names => Some(header),
        FirstRow::Unclear => evident.then_some(header),
        FirstRow::Data => None,
    }
}
