//! One open file of lines. They are compressed a piece at a time, so that no file keeps a compressor's memory.

use std::io::Write;

use flate2::{Compress, Crc, FlushCompress};
use object_store::PutPayload;
use penstock_crds::FileCompression;

use crate::sink::lake::format::{Blocks, OpenFile};

/// Larger pieces would compress no better.
const PIECE_BYTES: usize = 1 << 20;
const MIN_PIECE_BYTES: usize = 32 << 10;
/// The last, partly filled block.
const BYTES_PER_FILE: usize = 9 << 10;
/// Deflate, with no name, no time and no known system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty deflate block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];
const IN_MEMORY: &str = "compressing into memory cannot fail";

pub(in crate::sink) struct LinesFile {
    compression: FileCompression,
    buffered: Vec<u8>,
    written: Blocks,
    /// Of all the lines in `written`, for gzip's trailer.
    checksum: Crc,
}

impl LinesFile {
    pub(super) fn new(compression: FileCompression) -> Self {
        Self { compression, buffered: Vec::new(), written: Blocks::default(), checksum: Crc::new() }
    }

    pub(super) fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.buffered);
        if self.buffered.len() >= PIECE_BYTES {
            self.compress();
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.written.write_all(bytes).expect(IN_MEMORY);
    }

    /// Each piece ends on a byte's boundary and leaves the stream open. The file is thus one gzip member: some readers
    /// stop silently after the first of several.
    fn deflate(&mut self, lines: &[u8]) {
        if self.compressed_bytes() == 0 {
            self.write(&GZIP_HEADER);
        }
        self.checksum.update(lines);
        let mut deflate = Compress::new(flate2::Compression::default(), false);
        let mut out = Vec::with_capacity(64 << 10);
        loop {
            let rest = &lines[deflate.total_in() as usize..];
            deflate.compress_vec(rest, &mut out, FlushCompress::Sync).expect(IN_MEMORY);
            self.write(&out);
            if deflate.total_in() as usize == lines.len() && out.len() < out.capacity() {
                return;
            }
            out.clear();
        }
    }
}

impl OpenFile for LinesFile {
    fn is_empty(&self) -> bool {
        self.buffered.is_empty() && self.compressed_bytes() == 0
    }

    fn memory(&self) -> usize {
        BYTES_PER_FILE + self.buffered_bytes() + self.compressed_bytes()
    }

    fn buffered_bytes(&self) -> usize {
        self.buffered.capacity()
    }

    fn min_buffered_bytes(&self) -> usize {
        MIN_PIECE_BYTES
    }

    fn compressed_bytes(&self) -> usize {
        self.written.0.content_length()
    }

    fn compress(&mut self) {
        let lines = std::mem::take(&mut self.buffered);
        match self.compression {
            _ if lines.is_empty() => {}
            FileCompression::Gzip => self.deflate(&lines),
            FileCompression::Zstd => self.write(
                &zstd::bulk::compress(&lines, zstd::DEFAULT_COMPRESSION_LEVEL).expect(IN_MEMORY),
            ),
            FileCompression::None => self.write(&lines),
        }
    }

    fn close(mut self) -> PutPayload {
        self.compress();
        if self.compression == FileCompression::Gzip {
            let [sum, length] = [self.checksum.sum(), self.checksum.amount()].map(u32::to_le_bytes);
            self.write(&[&LAST_BLOCK[..], &sum, &length].concat());
        }
        self.written.0.freeze()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use bytes::Bytes;

    use super::*;

    #[test]
    fn a_file_reads_back_whole_wherever_its_pieces_end() {
        for seed in 0..12 {
            let compression =
                [FileCompression::Gzip, FileCompression::Zstd, FileCompression::None][seed % 3];
            let (mut random, mut file) =
                (fastrand::Rng::with_seed(seed as u64), LinesFile::new(compression));
            let mut expected = Vec::new();
            for _ in 0..random.usize(1..8) {
                let (length, highest) = (1 << random.u8(..18), random.u8(..));
                let line: Vec<u8> = (0..length).map(|_| random.u8(..=highest)).collect();
                file.append(|out| out.extend(&line));
                expected.extend(line);
                (0..random.u8(..3)).for_each(|_| file.compress());
            }
            let (stored, mut read) = (Bytes::from(file.close()), Vec::new());
            match compression {
                // This decoder reads only the first member.
                FileCompression::Gzip => {
                    _ = flate2::read::GzDecoder::new(&*stored).read_to_end(&mut read).unwrap()
                }
                FileCompression::Zstd => read = zstd::decode_all(&*stored).unwrap(),
                FileCompression::None => read = stored.into(),
            }
            assert!(read == expected, "seed {seed}");
        }
    }
}
