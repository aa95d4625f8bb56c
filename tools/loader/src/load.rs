//! Loads inputs into a table.
//!
//! The rows appear all together or not at all. They are written under the types that the first rows
//! suggest; if the rest overturns them, that work is dropped and the input is read once more.

use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::RecordBatch;
use skipstone_storage::ColumnType;

use crate::job::Job;
use crate::pass::{Pass, Plans, Wave, guess_types};
use crate::rejects::Rejects;
use crate::spellings::preserve_spellings;
use crate::target::Target;
use crate::typing::{Replanned, Typing};
use crate::{Error, Input, LoadOptions, LoadReport, Phase, Progress, Result, parquet};

/// Loads the rows of `inputs`, in order, into the table `table_dir`, as [`LoadOptions::mode`] says.
///
/// `progress` is called on the calling thread, every few megabytes of input.
pub fn load(
    table_dir: impl AsRef<Path>,
    mut inputs: Vec<Input>,
    options: &LoadOptions,
    mut progress: impl FnMut(Progress),
) -> Result<LoadReport> {
    let table_dir = table_dir.as_ref();
    let spool_dir =
        beside(table_dir).filter(|_| !options.dry_run).unwrap_or_else(std::env::temp_dir);
    let target = Target::new(table_dir, options)?;
    if parquet::all_parquet(&mut inputs)? {
        return parquet::load(&target, inputs, options, &spool_dir, progress);
    }
    let spool_dir = options.spool_dir.clone().unwrap_or(spool_dir);
    let mut rejects = Rejects::open(options, &inputs, &spool_dir)?;
    let mut job = Job::new(inputs, options, &spool_dir, &target.get_column_names())?;
    target.adapt(&mut job)?;
    let mut typing = Typing::new(&job, options);
    guess_types(&job, &mut typing)?;

    let (mut plans, mut phase) = (Plans::Guessed, Phase::Loading);
    loop {
        let schema = typing.schema(ColumnType::to_arrow);
        let mut writer = target.start(&schema)?;
        let mut pass = Pass::new(plans);
        pass.rejects = rejects.take_if(|_| plans == Plans::Guessed);
        let (mut unwritten, mut ended) = (Vec::new(), false);
        while !(ended && unwritten.is_empty()) {
            // Encoding a segment has stretches of work for one thread, so parsing runs ahead meanwhile.
            let writing = AtomicBool::new(true);
            let write = || {
                let written = writer
                    .as_mut()
                    .map_or(Ok(()), |w| unwritten.iter().try_for_each(|b| w.write(b)));
                writing.store(false, Relaxed);
                written
            };
            let parse = || {
                let (mut batches, mut bytes) = (Vec::new(), 0);
                while !ended
                    && (bytes == 0
                        || (writing.load(Relaxed) && bytes < options.write.memory_limit / 16))
                {
                    match pass.next_wave(&job, &mut typing)? {
                        Wave::Batches(wave) => {
                            bytes += 1 + wave
                                .iter()
                                .map(RecordBatch::get_array_memory_size)
                                .sum::<usize>();
                            batches.extend(wave);
                        }
                        Wave::Overturned => return Ok(None),
                        Wave::End => ended = true,
                    }
                }
                Ok::<_, Error>(Some(batches))
            };
            let (written, parsed) = rayon::join(write, parse);
            written?;
            unwritten = parsed?.unwrap_or_else(|| {
                (writer, phase) = (None, Phase::CheckingTypes);
                Vec::new()
            });
            let (bytes_read, rows) = (pass.bytes_read(), pass.count_rows(&typing));
            progress(Progress { phase, bytes_read, bytes_total: job.size(), rows });
        }
        rejects = rejects.or(pass.rejects.take());
        let has_new_text_columns = plans == Plans::Guessed
            && preserve_spellings(&job, &mut typing, options)? == Replanned::Changed;
        if phase == Phase::CheckingTypes || has_new_text_columns {
            (plans, phase) = (Plans::Final, Phase::Reloading);
            continue;
        }

        rejects.filter(|_| !options.dry_run).map(Rejects::finish).transpose()?;
        return target.finish(
            writer,
            Some(&typing),
            LoadReport {
                columns: typing.to_columns(),
                rows: pass.count_rows(&typing),
                rejected_rows: pass.rejected_rows,
                input_bytes: pass.bytes_read(),
                table_bytes: None,
                indexed_columns: Vec::new(),
                reread: phase == Phase::Reloading,
                decisions: typing.decisions(&job),
            },
        );
    }
}

/// An existing directory on the table's disk. The system's temporary one may be held in memory.
fn beside(table_dir: &Path) -> Option<PathBuf> {
    path::absolute(table_dir).ok()?.ancestors().find(|dir| dir.is_dir()).map(Path::to_owned)
}
