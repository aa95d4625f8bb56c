//! Byte strings laid end to end: what decoders write, filters test, and Arrow views point into.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray, StringArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};

use crate::{Damage, Mask};

/// Arrow keeps strings up to this long inside their views.
const INLINE_BYTES: usize = 12;
/// Views address a buffer with 31 bits, and a value may take up half of that.
const BUFFER_BYTES: usize = 1 << 30;

/// A list of byte strings.
#[derive(Default)]
pub struct Strings {
    /// The strings, and then spare bytes that decoders may scribble on.
    bytes: Vec<u8>,
    used: usize,
    ends: Vec<usize>,
}

impl Strings {
    pub(crate) fn with_capacity(strings: usize, bytes: usize) -> Self {
        Self { bytes: vec![0; bytes + 128], used: 0, ends: Vec::with_capacity(strings) }
    }

    pub(crate) fn clear(&mut self) {
        self.used = 0;
        self.ends.clear();
    }

    /// At least `len` bytes in which to write the next string.
    #[inline(always)]
    pub(crate) fn room(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() - self.used < len {
            self.grow(len);
        }
        &mut self.bytes[self.used..]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.bytes.resize(self.used + len.max(self.used / 2), 0);
    }

    /// Keeps `len` bytes of the next string's room, without ending it.
    #[inline(always)]
    pub(crate) fn lengthen(&mut self, len: usize) {
        self.used += len;
    }

    /// Ends the next string, after `len` bytes of its room.
    #[inline(always)]
    pub(crate) fn end(&mut self, len: usize) {
        self.used += len;
        self.ends.push(self.used);
    }

    #[inline]
    pub(crate) fn push(&mut self, value: &[u8]) {
        self.room(value.len())[..value.len()].copy_from_slice(value);
        self.end(value.len());
    }

    /// The string at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    /// All the strings.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }

    /// Those of up to 1,024 strings in which something starts that `find` finds. It is given the
    /// strings end to end, from the start of one.
    pub fn where_found(&self, find: impl Fn(&[u8]) -> Option<usize>) -> Mask {
        let (mut found, mut row, mut start) = (Mask::NONE, 0, 0);
        while let Some(at) = find(&self.bytes[start..self.used]) {
            row += self.ends[row..].iter().take_while(|&&end| end <= start + at).count();
            let Some(&end) = self.ends.get(row) else { break };
            found.insert(row);
            (row, start) = (row + 1, end);
        }
        found
    }

    pub(crate) fn into_binary(self, nulls: Option<NullBuffer>) -> BinaryViewArray {
        view_array(&self.bytes.into(), 0, self.ends.into_iter(), nulls)
    }

    #[expect(unsafe_code, reason = "validating value by value takes longer than decoding them")]
    pub(crate) fn into_text(self, nulls: Option<NullBuffer>) -> Result<ArrayRef, Damage> {
        let ascii = self.bytes[..self.used].is_ascii();
        let bytes = self.into_binary(nulls);
        let text: StringViewArray = if ascii {
            // SAFETY: every byte of every value is ASCII, so each value is UTF-8.
            unsafe { bytes.to_string_view_unchecked() }
        } else {
            bytes.to_string_view().map_err(|_| Damage::Malformed("its text is not UTF-8"))?
        };
        Ok(Arc::new(text))
    }

    /// Whether no string is longer than a stored one can be.
    pub(crate) fn check_lengths(&self) -> Result<(), Damage> {
        let short =
            self.used <= BUFFER_BYTES || self.iter().all(|value| value.len() <= BUFFER_BYTES);
        Damage::unless(short, "a string is too long")
    }
}

/// Views of the strings that lie end to end in `bytes` from `start`, each of at most 2^30 bytes.
#[expect(unsafe_code, reason = "checking each view again takes longer than decoding it")]
fn view_array(
    bytes: &Buffer,
    mut start: usize,
    ends: impl ExactSizeIterator<Item = usize>,
    nulls: Option<NullBuffer>,
) -> BinaryViewArray {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == ends.len()));
    let (mut longest, mut buffer_starts) = (0, vec![start]);
    let mut views = vec![0u128; ends.len()];
    for (view, end) in views.iter_mut().zip(ends) {
        let len = bytes[start..end].len();
        let head = match bytes[start..].first_chunk() {
            Some(head) => u128::from_le_bytes(*head),
            None => bytes[start..].iter().rev().fold(0, |head, &byte| head << 8 | u128::from(byte)),
        };
        if start - buffer_starts[buffer_starts.len() - 1] > BUFFER_BYTES {
            buffer_starts.push(start);
        }
        let buffer = buffer_starts.len() - 1;
        let place = ((start - buffer_starts[buffer]) as u128) << 32 | buffer as u128;
        let inline = head & ((1 << (8 * len.min(INLINE_BYTES))) - 1);
        let body = std::hint::select_unpredictable(
            len <= INLINE_BYTES,
            inline,
            place << 32 | u128::from(head as u32),
        );
        *view = body << 32 | len as u128;
        (start, longest) = (end, longest.max(len));
    }
    assert!(longest <= BUFFER_BYTES);
    buffer_starts.push(start);
    let needed = buffer_starts.windows(2).filter(|_| longest > INLINE_BYTES);
    let buffers: Arc<[Buffer]> =
        needed.map(|at| bytes.slice_with_length(at[0], at[1] - at[0])).collect();
    // SAFETY: each view was made above from its string's own length and first bytes, zeroed past a
    // short one's end. A long one's offset and length are each at most 2^30, and its buffer runs
    // from before it to the start of a later string, or to the end of them all.
    unsafe { BinaryViewArray::new_unchecked(views.into(), buffers, nulls) }
}

/// `text` as views into its own bytes; several times faster than Arrow's conversion.
#[expect(unsafe_code, reason = "validating the text again takes longer than converting it")]
pub(super) fn text_views(text: &StringArray) -> StringViewArray {
    if text.values().len() > BUFFER_BYTES {
        return text.into();
    }
    let offsets = text.value_offsets();
    let ends = offsets[1..].iter().map(|&end| end as usize);
    // SAFETY: the values are those of a `StringArray`, whose every slot is UTF-8.
    unsafe {
        view_array(text.values(), offsets[0] as usize, ends, text.nulls().cloned())
            .to_string_view_unchecked()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_pass_arrows_own_validation() {
        let values: Vec<Vec<u8>> = (0..40u8).map(|len| (1..=len).collect()).collect();
        let mut strings = Strings::default();
        values.iter().for_each(|value| strings.push(value));
        let array = strings.into_binary(None);
        array.to_data().validate_full().unwrap();
        assert_eq!(array.iter().flatten().collect::<Vec<_>>(), values);

        let text: StringArray =
            (0..30).map(|len| (len != 5).then(|| "é".repeat(len % 9))).collect();
        let (text, views) = (text.slice(3, 27), text_views(&text.slice(3, 27)));
        views.to_data().validate_full().unwrap();
        assert!(views.iter().eq(&text));
    }
}
