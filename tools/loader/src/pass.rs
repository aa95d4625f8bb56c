//! One reading of all the inputs, a wave of chunks at a time.
//!
//! A wave is parsed in parallel while the next is read, then taken in input order, so the first
//! bad row is the one reported, with its true line. Two waves of text are in memory at most.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::csv::chunk::{Chunk, Chunker, Cut};
use crate::csv::count_lines;
use crate::csv::rows::Fault;
use crate::csv::tidy::Tidy;
use crate::job::{CsvFile, Job};
use crate::parse::{Parsed, parse};
use crate::rejects::Rejects;
use crate::types::column::array_type;
use crate::types::evidence::FractionLengths;
use crate::typing::{ColumnState, Replanned, RowNotes, Typing};
use crate::{Decision, Error, Location, Problem, Result};

const CHUNKS_PER_THREAD: usize = 8;
const MAX_WAVE_BYTES: usize = 64 << 20;

/// How far the plans may be trusted.
#[derive(Clone, Copy, PartialEq)]
pub enum Plans {
    /// They rest on part of the input, so a cell that does not fit may yet change them.
    Guessed,
    /// They rest on all of it, so such a cell is an error.
    Final,
}

pub enum Wave {
    Batches(Vec<RecordBatch>),
    /// The plans were wrong or incomplete: batches of this pass are void, earlier ones included.
    Overturned,
    End,
}

pub struct Pass {
    plans: Plans,
    feed: Feed,
    /// The next wave, read while the last was parsed.
    ahead: Option<Vec<Piece>>,
    /// The file of the last chunk taken, and the line after that chunk.
    position: Option<(usize, u64)>,
    /// The rows so far, not counting empty ones.
    data_row_count: u64,
    row_notes: RowNotes,
    /// Whether the current file has had an empty row.
    follows_empty_row: bool,
    /// For each column, those of the current file.
    fraction_lengths: Vec<FractionLengths>,
    pub rejected_rows: u64,
    /// Every pass rejects the same rows, so only one is given this.
    pub rejects: Option<Rejects>,
}

struct Piece {
    file: usize,
    cut: Cut,
}

impl Pass {
    pub fn new(plans: Plans) -> Self {
        Self {
            plans,
            feed: Feed::default(),
            ahead: None,
            position: None,
            data_row_count: 0,
            row_notes: RowNotes::default(),
            follows_empty_row: false,
            fraction_lengths: Vec::new(),
            rejected_rows: 0,
            rejects: None,
        }
    }

    pub fn bytes_read(&self) -> u64 {
        self.feed.bytes_read.load(Ordering::Relaxed)
    }

    /// The rows so far under the current plans.
    pub fn count_rows(&self, typing: &Typing) -> u64 {
        let empty_row_count = self.row_notes.empty_row_count;
        self.data_row_count + if typing.keeps_empty_rows { empty_row_count } else { 0 }
    }

    pub fn next_wave(&mut self, job: &Job, typing: &mut Typing) -> Result<Wave> {
        let pieces = self.ahead.take().map_or_else(|| self.feed.read_wave(job), Ok)?;
        if pieces.is_empty() {
            typing.row_notes = self.row_notes.clone();
            return Ok(Wave::End);
        }
        let parse_piece = |piece: &Piece| parse(&piece.cut, &job.files[piece.file], job, typing);
        let (ahead, parsed): (_, Vec<_>) = rayon::join(
            || self.feed.read_wave(job),
            || pieces.par_iter().with_max_len(1).map(parse_piece).collect(),
        );

        let schema = typing.schema(array_type);
        let mut batches = Some(Vec::new());
        for (piece, parsed) in pieces.iter().zip(parsed) {
            let parsed = parsed?;
            self.take(piece, &parsed, job, typing)?;
            let shown = parsed.columns.into_iter().zip(&typing.columns).filter(|(_, c)| !c.omitted);
            let arrays: Option<Vec<_>> = shown.map(|(read, _)| read.array.ok()).collect();
            match (arrays, &mut batches) {
                (Some(arrays), Some(batches)) if parsed.rows > 0 => {
                    batches.push(RecordBatch::try_new(Arc::clone(&schema), arrays)?);
                }
                (Some(_), _) => {}
                (None, _) => batches = None,
            }
        }
        self.ahead = Some(ahead?);
        match (typing.replan(), batches) {
            (Replanned::Same, Some(batches)) => Ok(Wave::Batches(batches)),
            _ if self.plans == Plans::Guessed => Ok(Wave::Overturned),
            _ => Err(Error::InputChanged),
        }
    }

    /// Adds a chunk's rows, lines and evidence to the totals, or fails with its first bad row.
    fn take(
        &mut self,
        piece: &Piece,
        parsed: &Parsed,
        job: &Job,
        typing: &mut Typing,
    ) -> Result<()> {
        let file = &job.files[piece.file];
        let first_line = match self.position {
            Some((index, line)) if index == piece.file => line,
            _ => {
                self.follows_empty_row = false;
                self.fraction_lengths = vec![FractionLengths::default(); typing.columns.len()];
                file.start.line
            }
        };
        let text = piece.cut.chunk().map_or(&[][..], Chunk::text);
        let locate = |offset: usize, column: Option<&String>| Location {
            input: file.source.name.clone(),
            line: first_line + count_lines(&text[..offset]),
            column: column.cloned(),
        };

        let bad_cells = parsed.columns.iter().zip(&typing.columns).filter_map(|(read, state)| {
            let fault =
                read.array.as_ref().err()?.iter().find(|fault| self.is_fatal(fault, state))?;
            Some((fault, Some(&state.name)))
        });
        let bad_rows = parsed.bad_rows.iter().map(|bad| {
            (&bad.fault, bad.cell.as_ref().map(|(column, _)| &job.columns.names[*column]))
        });
        let unrejected = bad_rows.clone().filter(|_| !job.keeps_rejects);
        let faults =
            bad_cells.chain(unrejected).chain(parsed.fault.iter().map(|fault| (fault, None)));
        if let Some((fault, column)) = faults.min_by_key(|(fault, _)| fault.offset) {
            let problem = Box::new(fault.problem.clone());
            return Err(Error::BadRow { at: locate(fault.offset, column), problem });
        }

        if let Some(rejects) = &mut self.rejects {
            let (mut at, mut counted) = (locate(0, None), 0);
            for (bad, (fault, column)) in parsed.bad_rows.iter().zip(bad_rows) {
                at.line += count_lines(&text[counted..fault.offset]);
                (at.column, counted) = (column.cloned(), fault.offset);
                rejects.add(&at, bad)?;
            }
        }

        // The chunk was parsed without the evidence of those before it in its wave. Naming the
        // value that makes a column text takes that evidence, and so, rarely, a second parse.
        let mut columns = parsed.columns.iter().zip(&typing.columns);
        if columns.any(|(read, state)| typing.turns_to_text(state, &read.evidence)) {
            for (index, read) in
                parse(&piece.cut, file, job, typing)?.columns.into_iter().enumerate()
            {
                let state = &typing.columns[index];
                if let Some((offset, text)) = read.settled_by
                    && typing.turns_to_text(state, &read.evidence)
                {
                    let at = locate(offset, Some(&state.name));
                    typing.columns[index].kept_as_text = Some(Decision::KeptAsText { at, text });
                }
            }
        }
        let columns = parsed.columns.iter().zip(&mut typing.columns);
        for ((read, state), lengths) in columns.zip(&mut self.fraction_lengths) {
            state.evidence.merge(&read.evidence);
            state.spaced_text = state.spaced_text.take().or_else(|| read.spaced_text.clone());
            lengths.merge(read.fraction_lengths);
            state.has_irregular_fractions |= lengths.is_irregular();
        }

        let (layout, notes) = (&parsed.layout, &mut self.row_notes);
        typing.has_null_rows |= layout.has_null_row || (layout.has_data && self.follows_empty_row);
        self.follows_empty_row |= layout.empty_row_count > 0;
        notes.empty_row_count += layout.empty_row_count;
        notes.repeated_header_count += layout.repeated_header_count;
        if let Some((offset, label)) = layout.total_row.clone() {
            let location = locate(offset, None);
            notes.total_rows.insert(piece.file, Decision::TotalRow { location, label });
        } else if layout.has_data {
            notes.total_rows.remove(&piece.file);
        }
        let null_row_count = if typing.keeps_empty_rows { layout.empty_row_count } else { 0 };
        self.data_row_count += parsed.rows as u64 - null_row_count;
        self.position = Some((piece.file, first_line + parsed.lines));
        self.rejected_rows += parsed.bad_rows.len() as u64;
        Ok(())
    }

    /// Whether no later value can make a cell readable.
    fn is_fatal(&self, fault: &Fault, column: &ColumnState) -> bool {
        match fault.problem {
            _ if self.plans == Plans::Final => true,
            Problem::AmbiguousDate { .. } | Problem::AmbiguousNumber { .. } => false,
            Problem::WrongType { .. } => column.constraints.declared.is_some(),
            _ => true,
        }
    }
}

/// Starts the plans off from the first wave.
pub fn guess_types(job: &Job, typing: &mut Typing) -> Result<()> {
    Pass::new(Plans::Guessed).next_wave(job, typing).map(drop)
}

/// The chunks of all the files, in order, with one file open at a time.
#[derive(Default)]
struct Feed {
    file: usize,
    chunker: Option<Chunker>,
    bytes_read: Arc<AtomicU64>,
}

impl Feed {
    fn read_wave(&mut self, job: &Job) -> Result<Vec<Piece>> {
        let max_pieces = CHUNKS_PER_THREAD * rayon::current_num_threads();
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        while let Some(file) = job.files.get(self.file)
            && pieces.len() < max_pieces
            && bytes < MAX_WAVE_BYTES
        {
            let mut chunker = self.chunker.take().map_or_else(|| self.open(file, job), Ok)?;
            match chunker.next_cut().map_err(|cause| file.source.error(cause))? {
                Some(cut) => {
                    bytes += cut.chunk().map_or(MAX_WAVE_BYTES, |chunk| chunk.text().len());
                    pieces.push(Piece { file: self.file, cut });
                    self.chunker = Some(chunker);
                }
                None => self.file += 1,
            }
        }
        Ok(pieces)
    }

    fn open(&self, file: &CsvFile, job: &Job) -> Result<Chunker> {
        let mut stream = file.source.open(Arc::clone(&self.bytes_read))?;
        let mut header = stream.by_ref().take(file.start.offset);
        io::copy(&mut header, &mut io::sink()).map_err(|cause| file.source.error(cause))?;
        let CsvFile { delimiter, trim, .. } = *file;
        let tidy = (trim || job.keeps_rejects).then_some(Tidy { delimiter, trim });
        Ok(Chunker::new(stream, delimiter, tidy, job.chunk_bytes))
    }
}
