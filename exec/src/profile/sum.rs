//! Adds up the profiles of work that was shared out among processes.

use super::{Fate, FilterEffect, JoinProfile, PageMap, ScanProfile};
use crate::storage::table::SegmentEntry;

impl ScanProfile {
    /// Adds the scan of a [part](crate::storage::Table::part) of this scan's table, whose segments
    /// start at these pages of the whole.
    pub fn add_part(&mut self, part: &Self, segments: &[(u64, &SegmentEntry)]) {
        self.segments_opened += part.segments_opened;
        self.segments_read += part.segments_read;
        self.pages_pruned_by_zone_map += part.pages_pruned_by_zone_map;
        self.pages_pruned_by_bloom += part.pages_pruned_by_bloom;
        self.pages_read += part.pages_read;
        self.pages_with_match += part.pages_with_match;
        self.rows_read += part.rows_read;
        self.rows_out += part.rows_out;
        self.add_reads(part);
        self.page_map.add_part(&part.page_map, segments);
        for theirs in &part.predicates {
            match self.predicates.iter_mut().find(|ours| ours.condition == theirs.condition) {
                Some(ours) => ours.effect.add(&theirs.effect),
                None => self.predicates.push(theirs.clone()),
            }
        }
        for theirs in &part.runtime_filters {
            let mut all = self.runtime_filters.iter_mut();
            match all.find(|ours| (&ours.column, &ours.source) == (&theirs.column, &theirs.source))
            {
                Some(ours) => ours.effect.add(&theirs.effect),
                None => self.runtime_filters.push(theirs.clone()),
            }
        }
        add_new(&mut self.filtered_columns, &part.filtered_columns);
    }

    /// Adds only the bytes and requests of `other`, as for a scan of the same pages over again.
    pub fn add_reads(&mut self, other: &Self) {
        self.bytes_read += other.bytes_read;
        self.bytes_fetched += other.bytes_fetched;
        self.read_requests += other.read_requests;
        self.read_rounds = self.read_rounds.max(other.read_rounds);
    }
}

impl JoinProfile {
    /// Adds the same join of other probe rows.
    pub fn add_part(&mut self, part: &Self) {
        self.build_rows = self.build_rows.max(part.build_rows);
        self.build_ms += part.build_ms;
        self.probe_rows += part.probe_rows;
        self.output_rows += part.output_rows;
        self.spilled_bytes += part.spilled_bytes;
    }
}

impl FilterEffect {
    fn add(&mut self, other: &Self) {
        self.segments_pruned_by_zone_map += other.segments_pruned_by_zone_map;
        self.segments_pruned_by_segment_filter += other.segments_pruned_by_segment_filter;
        self.segments_pruned_by_dictionary += other.segments_pruned_by_dictionary;
        self.pages_pruned_by_zone_map += other.pages_pruned_by_zone_map;
        self.pages_pruned_by_bloom += other.pages_pruned_by_bloom;
        self.input_rows += other.input_rows;
        self.output_rows += other.output_rows;
        self.time_ms += other.time_ms;
        // Notes carry the counts of their own parts, so one part's stand for all.
        if self.notes.is_empty() {
            self.notes.extend(other.notes.iter().map(|note| format!("in one task, {note}")));
        }
    }
}

impl PageMap {
    /// Each of the part's stretches goes to the stretch of the whole in which it starts.
    fn add_part(&mut self, part: &Self, segments: &[(u64, &SegmentEntry)]) {
        let (total, stretches) = (self.pages.iter().sum::<u64>(), self.pages.len() as u64);
        let mut places =
            segments.iter().flat_map(|(first, entry)| (*first..).take(entry.page_count()));
        for (at, &pages) in part.pages.iter().enumerate() {
            let Some(page) = places.by_ref().take(pages as usize).reduce(u64::min) else {
                continue;
            };
            let stretch = (((page + 1) * stretches - 1) / total.max(1)) as usize;
            let ours = [
                &mut self.pruned_by_zone_map,
                &mut self.pruned_by_bloom,
                &mut self.read_for_nothing,
                &mut self.matched,
            ];
            for (counts, fate) in ours.into_iter().zip(Fate::ALL) {
                if let (Some(ours), Some(theirs)) = (counts.get_mut(stretch), part.of(fate).get(at))
                {
                    *ours += theirs;
                }
            }
        }
    }
}

fn add_new(names: &mut Vec<String>, more: &[String]) {
    for name in more {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
}
