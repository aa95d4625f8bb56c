//! Memory-mapped files that cannot kill the process or exhaust its mappings.
//!
//! Reading a mapped page that was truncated away, or that the disk cannot deliver, raises SIGBUS. A
//! handler then replaces that whole mapping by zeros, and the read continues. The reader must call
//! [`MappedFile::is_intact`] before it trusts what it has read. That costs one load, where a system
//! call for each access would slow lookups and still leave a race.

#![expect(unsafe_code, reason = "reading in place is what makes a lookup touch so few bytes")]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use memmap2::Mmap;

/// Half of Linux's default `vm.max_map_count`. The rest is left for heaps, stacks and libraries.
const MAX_MAPPINGS: usize = 32_768;
/// No system has smaller memory pages.
const UNIT_BYTES: u64 = 4096;
const LENGTH_BITS: u32 = 28;

/// The address and the length of each mapping, in units, or 0 for a free slot. They share one word
/// so that the signal handler can read both without a lock.
static SLOTS: [AtomicU64; MAX_MAPPINGS] = [const { AtomicU64::new(0) }; MAX_MAPPINGS];
static NEXT_SLOT_INDEX: AtomicUsize = AtomicUsize::new(0);

/// A read-only mapping of a file whose last byte is not zero.
pub(crate) struct MappedFile {
    map: Mmap,
    slot: &'static AtomicU64,
}

impl MappedFile {
    /// Fails with [`ErrorKind::OutOfMemory`] if the process has too many mappings.
    pub fn new(file: &File) -> io::Result<Self> {
        #[cfg(unix)]
        signal::install_handler()?;
        // SAFETY: the bytes must not change while mapped. A segment is written once, under a new
        // name, before any manifest lists it, and is afterwards only ever unlinked. If another
        // program truncates it, bytes turn to zeros, and decoders check every index that they read.
        let map = unsafe { Mmap::map(file) }?;
        let slot = claim_slot(&map).ok_or(ErrorKind::OutOfMemory)?;
        Ok(Self { map, slot })
    }

    /// Whether every read so far has returned the file's bytes. Truncation zeroes the last byte,
    /// either in the kernel or through the signal handler.
    pub fn is_intact(&self) -> bool {
        // SAFETY: the pointer comes from a reference.
        self.map.last().is_none_or(|byte| unsafe { std::ptr::read_volatile(byte) } != 0)
    }
}

fn claim_slot(map: &Mmap) -> Option<&'static AtomicU64> {
    let (start, length) =
        (map.as_ptr() as u64 / UNIT_BYTES, (map.len() as u64).div_ceil(UNIT_BYTES));
    let range = start.checked_mul(1 << LENGTH_BITS).filter(|_| length < 1 << LENGTH_BITS)? | length;
    let first_index = NEXT_SLOT_INDEX.load(SeqCst);
    let index = (first_index..MAX_MAPPINGS).chain(0..first_index).find(|&index| {
        SLOTS[index].load(SeqCst) == 0
            && SLOTS[index].compare_exchange(0, range, SeqCst, SeqCst).is_ok()
    })?;
    NEXT_SLOT_INDEX.store(index + 1, SeqCst);
    Some(&SLOTS[index])
}

impl Deref for MappedFile {
    type Target = Mmap;

    #[inline(always)]
    fn deref(&self) -> &Mmap {
        &self.map
    }
}

impl Drop for MappedFile {
    /// Frees the slot before `map` is unmapped, so a slot never covers memory that is not ours.
    fn drop(&mut self) {
        self.slot.store(0, SeqCst);
    }
}

#[cfg(unix)]
mod signal {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;
    use std::{io, mem, ptr};

    use super::{LENGTH_BITS, SLOTS, SeqCst, UNIT_BYTES};

    type InfoHandler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    /// The action that ours replaced, or `None` if ours could not be installed.
    static PREVIOUS_ACTION: OnceLock<Option<libc::sigaction>> = OnceLock::new();

    pub fn install_handler() -> io::Result<()> {
        // SAFETY: all zeros is a valid `sigaction`, and the handler is async-signal-safe.
        let install = || unsafe {
            let [mut action, mut previous]: [libc::sigaction; 2] = mem::zeroed();
            action.sa_sigaction = handle_bus_error as InfoHandler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            (libc::sigaction(libc::SIGBUS, &action, &mut previous) == 0).then_some(previous)
        };
        match PREVIOUS_ACTION.get_or_init(install) {
            Some(_) => Ok(()),
            None => Err(io::Error::other("cannot install a handler for SIGBUS")),
        }
    }

    extern "C" fn handle_bus_error(
        signal: c_int,
        info: *mut libc::siginfo_t,
        context: *mut c_void,
    ) {
        // SAFETY: with `SA_SIGINFO`, the kernel passes a valid `info`.
        let (code, address) = unsafe { ((*info).si_code, (*info).si_addr()) };
        // A signal that a process sent has a code of 0 or less, and no address.
        if code > 0 && replace_with_zeros(address as u64 / UNIT_BYTES) {
            return;
        }
        let previous = PREVIOUS_ACTION.get().copied().flatten();
        let handler = previous.map_or(libc::SIG_DFL, |action| action.sa_sigaction);
        let takes_info = previous.is_some_and(|action| action.sa_flags & libc::SA_SIGINFO != 0);
        // SAFETY: `handler` was the installed handler, and `sa_flags` gives its signature.
        unsafe {
            match handler {
                libc::SIG_IGN if code <= 0 => {}
                libc::SIG_DFL | libc::SIG_IGN => {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::raise(signal);
                }
                _ if takes_info => {
                    mem::transmute::<usize, InfoHandler>(handler)(signal, info, context)
                }
                _ => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
            }
        }
    }

    /// Returns false if `unit` is in none of our mappings.
    fn replace_with_zeros(unit: u64) -> bool {
        let mut ranges = SLOTS
            .iter()
            .map(|slot| slot.load(SeqCst))
            .map(|range| (range >> LENGTH_BITS, range % (1 << LENGTH_BITS)));
        ranges.find(|&(start, length)| (start..start + length).contains(&unit)).is_some_and(
            |(start, length)| {
                let address = ptr::without_provenance_mut((start * UNIT_BYTES) as usize);
                let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
                // SAFETY: the range is one of our mappings, which the faulting thread is borrowing.
                let mapped = unsafe {
                    libc::mmap(
                        address,
                        (length * UNIT_BYTES) as usize,
                        libc::PROT_READ,
                        flags,
                        -1,
                        0,
                    )
                };
                mapped != libc::MAP_FAILED
            },
        )
    }
}
