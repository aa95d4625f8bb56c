//! Blocks: up to 1,024 integers or byte strings, encoded so that any one can be read alone.
//!
//! Pages, dictionaries, page directories and zone maps are all made of blocks. A block's length is
//! known from its context. Parsing checks all that decoding relies on, so damaged bytes give an
//! error or wrong values (which checksums rule out), and never a panic.

pub mod bitpack;
mod floats;
mod frame;
mod ints;
mod template;
mod text;
mod tokens;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use frame::min_max;
pub use ints::IntBlock;
pub(crate) use ints::{encode_floats, encode_ints};
pub use template::Template;
pub use text::TextBlock;
pub(crate) use text::{Model, TextCodec, encode_text};

use crate::key::Strings;
use crate::{Damage, Mask};

/// How a page's values are laid out.
// The order of the variants is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Encoding {
    /// Nothing but NULLs.
    Null,
    /// One value.
    Constant,
    /// Bit-packed offsets from the smallest value.
    Frame,
    /// Bit-packed offsets from a line: delta coding that keeps single rows readable.
    Delta,
    /// One value for each run of equal values.
    Runs,
    /// Floats as integers over a power of ten, with the exceptions listed.
    Scaled,
    /// Byte strings as they are.
    Plain,
    /// Byte strings as numbers of the column's frequent pieces, which OnPair finds.
    Tokens,
    /// Byte strings under zstd, the one encoding that must be decoded as a whole.
    Zstd,
    /// Byte strings of one form, such as UUIDs, as four bits for each digit that differs.
    Template,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A test that a block's keys are put to, up to 1,024 at a time.
pub trait KeyFilter {
    /// Which integer keys, or dictionary codes, pass.
    fn test_ints(&self, keys: &[i64]) -> Mask;

    /// The same integers as a few ranges, each with both its bounds, if they are so few.
    fn ranges(&self) -> Option<&[[i64; 2]]> {
        None
    }

    /// Which byte strings pass.
    fn test_strings(&self, keys: &Strings) -> Mask;

    /// A test that passes exactly the [`Template::prefix_of`] the strings that pass this one, if
    /// there is one. Strings of that form can then be turned away without being decoded.
    fn of_prefixes(&self, _: &Template) -> Option<&dyn KeyFilter> {
        None
    }
}

/// Room to decode a block in, owned by the caller so that hot loops allocate nothing.
#[repr(align(64))]
pub struct Scratch {
    pub(crate) values: [i64; Mask::BITS],
    /// Long enough for a vector load from the last run.
    pub(crate) runs: [i64; Mask::BITS + 8],
    pub(crate) strings: Strings,
}

impl Scratch {
    /// Allocates the room.
    pub fn new() -> Box<Self> {
        Box::new(Self {
            values: [0; Mask::BITS],
            runs: [0; Mask::BITS + 8],
            strings: Strings::default(),
        })
    }
}

/// Takes fields off the front of stored bytes.
pub(crate) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Damage> {
        self.0.split_off(..len).ok_or(Damage::PastEnd)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Damage::PastEnd)?;
        self.0 = rest;
        Ok(*field)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Damage> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn i64(&mut self) -> Result<i64, Damage> {
        self.array().map(i64::from_le_bytes)
    }
}
