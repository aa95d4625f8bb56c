//! Edits a file, and makes its checksums valid again as `format-spec.md` describes them.

use skipstone::storage::segment::BLOCK_BYTES;

/// Applies edits of four bytes each: a kind, a place, and a value.
pub fn edit(bytes: &mut Vec<u8>, edits: &[u8]) {
    for &[kind, low, high, value] in edits.as_chunks().0 {
        let Some(last) = bytes.len().checked_sub(1) else { return };
        // Counted from the end, where the directories lie, unless the top bit is set.
        let at = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        let at = if kind < 128 { last - at } else { at };
        let extreme = (1u64 << (value % 64)).wrapping_sub((value >> 6 & 1).into());
        let extreme = if value < 128 { extreme } else { !extreme };
        match kind % 8 {
            0 | 1 => bytes[at] = value,
            2 => bytes[at] ^= 1 << (value % 8),
            3 => bytes[at] = bytes[at].wrapping_add(value % 8).wrapping_sub(4),
            4 => bytes[at..].iter_mut().zip(extreme.to_le_bytes()).for_each(|(to, new)| *to = new),
            5 => {
                let old = bytes[at..].iter().position(|byte| *byte < 128).unwrap_or(0);
                bytes.splice(at..=at + old, varint(extreme));
            }
            6 => bytes.insert(at, value),
            _ => drop(bytes.drain(at..=last.min(at + usize::from(value % 16)))),
        }
    }
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 128 {
        bytes.push(number as u8 | 128);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// What lies between an envelope's header and its checksum.
pub fn payload(file: &[u8]) -> &[u8] {
    &file[12..file.len() - 4]
}

/// A manifest, list, deletion file or filter with a changed payload.
pub fn envelope(file: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut payload = payload(file).to_vec();
    change(&mut payload);
    let mut forged = [&file[..12], &payload].concat();
    forged.extend(crc32fast::hash(&forged).to_le_bytes());
    forged
}

/// A segment with edits to its footer, or else to all that precedes it.
pub fn segment(file: &[u8], in_footer: bool, edits: &[u8]) -> Vec<u8> {
    let trailer = &file[file.len() - 40..];
    let [id, footer, end] = [0, 1, 2].map(|at| u64::from_le_bytes(trailer.as_chunks().0[at]));
    let (data, meta) = file[..end as usize].split_at(footer as usize);
    let mut parts = [data.to_vec(), meta.to_vec()];
    edit(&mut parts[usize::from(in_footer)], edits);
    parts[0].resize(data.len(), 0);

    let body = parts.concat();
    let mut forged = body.clone();
    for (block, bytes) in body.chunks(BLOCK_BYTES).enumerate() {
        let mut hasher = crc32fast::Hasher::new_with_initial(id as u32 ^ block as u32);
        hasher.update(bytes);
        forged.extend(hasher.finalize().to_le_bytes());
    }
    let fields = [&trailer[..16], &(body.len() as u64).to_le_bytes(), &trailer[24..28]].concat();
    [&forged[..], &fields, &crc32fast::hash(&fields).to_le_bytes(), &trailer[32..]].concat()
}
