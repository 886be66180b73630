//! Parquet's hybrid of run lengths and bit-packing, for levels and for indexes into a dictionary.

/// The bits that hold each number up to `most`.
pub(super) fn width_of(most: u32) -> u32 {
    u32::BITS - most.leading_zeros()
}

/// One run if the numbers are all the same. Otherwise all are packed, and the page's compression finds their runs.
pub(super) fn hybrid<T: Copy + Eq + Into<i64>>(numbers: &[T], width: u32, out: &mut Vec<u8>) {
    let Some(&first) = numbers.first() else { return };
    if numbers[1..] == numbers[..numbers.len() - 1] {
        varint(numbers.len() << 1, out);
        out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
    } else {
        varint(numbers.len().div_ceil(8) << 1 | 1, out);
        pack(numbers, width, out);
    }
}

/// From the lowest bit up, in groups of eight numbers. `width` is at most 16.
pub(super) fn pack<T: Copy + Into<i64>>(numbers: &[T], width: u32, out: &mut Vec<u8>) {
    for group in numbers.chunks(8) {
        let bits = group
            .iter()
            .rev()
            .fold(0_u128, |bits, &it| bits << width | Into::<i64>::into(it) as u128);
        // Copying all of it and cutting it back is quicker than a copy of a length that varies.
        let end = out.len() + width as usize;
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(end);
    }
}

fn varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
