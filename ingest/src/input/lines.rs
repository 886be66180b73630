//! Gathers a stream's bytes until they make whole lines.

use crate::{limits::MAX_LINE_BYTES, refusal::Refusal};

#[derive(Default)]
pub struct LineBuffer {
    bytes: Vec<u8>,
    /// Where the last whole line ends.
    whole: usize,
}

impl LineBuffer {
    pub fn push(&mut self, bytes: &[u8]) {
        if let Some(last) = memchr::memrchr(b'\n', bytes) {
            self.whole = self.bytes.len() + last + 1;
        }
        // The budget counts what is held, so the buffer must not grow far beyond that.
        if self.bytes.len() + bytes.len() > self.bytes.capacity() {
            self.bytes.reserve_exact(bytes.len().max(self.bytes.len() / 4));
        }
        self.bytes.extend(bytes);
    }

    /// At the end of the stream, a last line needs no ending.
    pub fn finish(&mut self) {
        self.whole = self.bytes.len();
    }

    pub fn held(&self) -> usize {
        self.bytes.len()
    }

    pub fn whole_lines(&self) -> &[u8] {
        &self.bytes[..self.whole]
    }

    /// Frees their memory too, so that a quiet connection holds none.
    pub fn discard_whole_lines(&mut self) {
        *self = Self { bytes: self.bytes[self.whole..].to_vec(), whole: 0 };
    }

    /// Refuses an endless line before it ends, but only once the lines before it have been dealt with.
    pub fn check_length(&self) -> Result<(), Refusal> {
        match self.whole == 0 && self.bytes.len() > MAX_LINE_BYTES {
            true => Err(Refusal::too_large("the line", MAX_LINE_BYTES)),
            false => Ok(()),
        }
    }
}
