//! Which columns would prune with another order or an index, and which indexes do not pay?

use super::columns::values_between;
use super::{ColumnReport, Inspector};
use crate::storage::segment::{could_be_keys, named_like_a_key};
use crate::storage::{Column, Table};
use crate::{Action, Advice, IndexChoice, format_share};

/// A column of fewer values is no key, whatever its name.
const MIN_KEYS: u64 = 100;
/// Blooms are worth having if a key lies in at most this share of the pages...
const MAX_SHARE_FOR_INDEX: f64 = 1.0 / 8.0;
/// ...and are enough if a list of 100 keys leaves half the pages out.
const MAX_SHARE_FOR_LISTS: f64 = 0.007;

impl ColumnReport {
    /// Whether its pages' ranges hardly overlap, so that zone maps find a value's few pages.
    pub fn is_ordered(&self) -> bool {
        self.distinct > 1 && self.overlap.is_some_and(|overlap| overlap <= 0.1)
    }
}

impl Inspector {
    pub(super) fn advice(&self, reports: &[ColumnReport], only: Option<&Column>) -> Vec<Advice> {
        let Some(table) =
            self.table.as_ref().filter(|_| self.page_count() as u64 >= Advice::MIN_PAGES)
        else {
            return Vec::new();
        };
        let ordered = reports.iter().filter(|report| report.is_ordered());
        let ordered: Vec<&str> = ordered.map(|report| report.name.as_str()).collect();
        let is_wanted = |(column, report): &(&Column, &ColumnReport)| match only {
            Some(only) => only.id == column.id,
            None => {
                report.blooms.is_some()
                    || (named_like_a_key(&column.name)
                        && could_be_keys(&column.ty)
                        && report.distinct >= MIN_KEYS)
            }
        };
        let wanted = self.columns.iter().zip(reports).filter(is_wanted);
        let layout = table.write_options();
        let is_key = |name: &String| {
            let chosen =
                matches!(&layout.index, IndexChoice::Columns(names) if names.contains(name));
            only.is_some() || ((chosen || named_like_a_key(name)) && layout.sort_by.is_empty())
        };
        // The loader indexes some columns that nobody joins on, and those are not worth an order.
        // Nor is an order that someone chose given up unasked.
        let advice = wanted.flat_map(|column| self.advice_on(table, column, &ordered)).flatten();
        advice.filter(|advice| advice.action != Action::Sort || is_key(&advice.column)).collect()
    }

    fn advice_on(
        &self,
        table: &Table,
        (column, report): (&Column, &ColumnReport),
        ordered: &[&str],
    ) -> [Option<Advice>; 2] {
        let (Some(overlap), 1..) = (report.overlap, report.distinct) else { return [None, None] };
        let (name, pages, distinct) =
            (&column.name, self.page_count() as f64, report.distinct as f64);
        let rows = self.entries.iter().map(|entry| entry.rows).sum::<usize>() as f64;
        let page_rows = (rows - report.nulls as f64) / pages;
        // Without blooms to tell, every row of a page may differ.
        let keys_per_page =
            report.blooms.map_or(page_rows, |blooms| page_rows.min(blooms.keys_per_page as f64));
        let kept = overlap.max(1.0 / pages);
        let holding = (keys_per_page / distinct).clamp(1.0 / pages, kept);

        // Where values are sparse, blooms also turn away the absent keys between them.
        let is_dense = values_between(column, [&report.min, &report.max])
            .is_some_and(|all| all / 2 <= report.distinct);
        let useless = match holding {
            0.5.. => Some("most pages hold any one of its values"),
            _ => (is_dense && kept <= 2.0 * holding)
                .then_some("zone maps find a key's pages without it"),
        };
        let drop = (report.blooms.and(useless))
            .map(|why| Advice::drop_index(table, name, report.index_bytes, why));
        let overlapping = format!("{} of its page ranges overlap", format_share(overlap));
        let all_indexed =
            report.blooms.is_some_and(|blooms| blooms.segments * 2 > self.entries.len() as u64);
        let (sorted, now) =
            (1.0 + pages / distinct, pages * if all_indexed { holding } else { kept });
        let is_served =
            sorted * Advice::MIN_GAIN > now || (all_indexed && holding <= MAX_SHARE_FOR_LISTS);
        let better = if overlap < 0.5 || is_served {
            None
        } else if !all_indexed && holding <= MAX_SHARE_FOR_INDEX && could_be_keys(&column.ty) {
            let seen = format!("{overlapping}, and it has no index.");
            Some(Advice::index(table, name, ("a typical key", holding * pages)).because(&seen))
        } else {
            let seen = match all_indexed {
                true => format!(
                    "{overlapping}, and a typical key lies in about {} of the pages, which no index can skip.",
                    format_share(holding)
                ),
                false => format!("{overlapping}, so zone maps cannot prune it."),
            };
            Some(Advice::sort(table, name, ("a typical value", sorted), ordered).because(&seen))
        };
        [better, drop]
    }
}
