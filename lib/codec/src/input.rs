//! A cursor over a record's bytes, with the variable-length integers that Avro and Protobuf share.

use crate::DecodeError;
use crate::error::Result;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) rest: &'a [u8],
}

impl<'a> Input<'a> {
    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(DecodeError::truncated)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(DecodeError::truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u64> {
        match self.rest {
            [byte @ ..0x80, rest @ ..] => {
                self.rest = rest;
                Ok(u64::from(*byte))
            }
            [low, high @ ..0x80, rest @ ..] => {
                self.rest = rest;
                Ok(u64::from(low & 0x7F) | u64::from(*high) << 7)
            }
            _ => self.long_varint(),
        }
    }

    fn long_varint(&mut self) -> Result<u64> {
        const LAST: usize = 9;
        let mut value = 0;
        for (at, &byte) in self.rest.iter().enumerate().take(LAST + 1) {
            if at == LAST && byte > 1 {
                return Err(DecodeError::new("an integer is longer than 64 bits"));
            }
            value |= u64::from(byte & 0x7F) << (7 * at);
            if byte < 0x80 {
                self.rest = &self.rest[at + 1..];
                return Ok(value);
            }
        }
        Err(DecodeError::truncated())
    }

    /// A zigzag varint.
    #[inline]
    pub(crate) fn long(&mut self) -> Result<i64> {
        self.varint().map(unzigzag)
    }

    #[inline]
    pub(crate) fn int(&mut self) -> Result<i32> {
        self.long()?.try_into().map_err(|_| DecodeError::new("an int is longer than 32 bits"))
    }

    /// Avro's bytes: a zigzag length, then that many.
    #[inline]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length =
            usize::try_from(self.long()?).map_err(|_| DecodeError::new("a length is negative"))?;
        self.take(length)
    }

    /// The item that a zigzag index picks.
    #[inline]
    pub(crate) fn pick<'i, T>(
        &mut self,
        items: &'i [T],
        out_of_range: &'static str,
    ) -> Result<&'i T> {
        usize::try_from(self.long()?)
            .ok()
            .and_then(|at| items.get(at))
            .ok_or_else(|| DecodeError::new(out_of_range))
    }
}

#[inline]
pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
}
