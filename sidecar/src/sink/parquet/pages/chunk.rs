//! One column of one row group: its compressed pages, its dictionary and its statistics.

use std::borrow::Cow;

use bytes::Bytes;
use parquet::{
    basic::{Compression, Encoding, PageType, Type as Physical, ZstdLevel},
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    errors::Result,
    file::{
        metadata::{ColumnChunkMetaData, PageEncodingStats},
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};
use penstock_table::Array;

use super::{
    bounds::Bounds,
    dictionary::Dictionary,
    levels::Levels,
    packing::{hybrid, pack, width_of},
};

const ZSTD_LEVEL: i32 = 1;
/// More than a page's header takes.
const HEADER_BYTES: usize = 32;

pub(super) struct Chunk {
    column: ColumnDescPtr,
    /// `None` once the column has had too many distinct values. Its page is then the first of `pages`.
    dictionary: Option<Dictionary>,
    pages: Vec<CompressedPage>,
    compressed_bytes: usize,
    bounds: Option<Bounds>,
    entries: usize,
    nulls: usize,
}

/// A page's contents are gathered in `plain`.
pub(super) struct Compressor {
    zstd: zstd::bulk::Compressor<'static>,
    plain: Vec<u8>,
    compressed: Vec<u8>,
}

impl Compressor {
    pub fn new() -> Self {
        let zstd = zstd::bulk::Compressor::new(ZSTD_LEVEL).expect("zstd has this level");
        Self { zstd, plain: Vec::new(), compressed: Vec::new() }
    }

    fn finish(&mut self, page: impl FnOnce(Bytes) -> Page) -> CompressedPage {
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(self.plain.len()));
        self.zstd.compress_to_buffer(&self.plain, &mut self.compressed).expect("there is room");
        let page =
            CompressedPage::new(page(Bytes::copy_from_slice(&self.compressed)), self.plain.len());
        self.plain.clear();
        page
    }
}

impl Chunk {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            dictionary: Some(Dictionary::default()),
            pages: Vec::new(),
            compressed_bytes: 0,
            bounds: Bounds::new(&column),
            entries: 0,
            nulls: 0,
            column,
        }
    }

    pub fn compressed_bytes(&self) -> usize {
        self.compressed_bytes
    }

    pub fn memory(&self) -> usize {
        let pages = self.pages.capacity() * size_of::<CompressedPage>() + self.compressed_bytes;
        size_of::<Self>() + pages + self.dictionary.as_ref().map_or(0, Dictionary::memory)
    }

    /// Without an array, the levels are all of nulls.
    pub fn add_page(&mut self, array: Option<&Array>, levels: &Levels, to: &mut Compressor) {
        let Levels { definitions, repetitions, present, .. } = levels;
        let count = definitions.iter().filter(|level| *level == present).count();
        (self.entries, self.nulls) =
            (self.entries + definitions.len(), self.nulls + definitions.len() - count);
        write_levels(repetitions, self.column.max_rep_level(), &mut to.plain);
        write_levels(definitions, self.column.max_def_level(), &mut to.plain);
        let encoding = match array.filter(|_| count > 0) {
            Some(array) => self.write_values(array, count, &mut to.plain),
            None => Encoding::PLAIN,
        };
        let page = to.finish(|buf| Page::DataPage {
            buf,
            num_values: definitions.len() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        });
        self.compressed_bytes += page.compressed_size();
        self.pages.push(page);
        if count > 0 && encoding == Encoding::PLAIN {
            self.close_dictionary(to);
        }
    }

    fn write_values(&mut self, array: &Array, count: usize, out: &mut Vec<u8>) -> Encoding {
        let bytes = array.bytes();
        match self.column.physical_type() {
            Physical::BOOLEAN => {
                self.bounds.iter_mut().for_each(|bounds| bounds.see(bytes.chunks_exact(1)));
                pack(bytes, 1, out);
                Encoding::PLAIN
            }
            Physical::INT32 | Physical::FLOAT => {
                self.write_numbers::<4>(&narrowed(bytes, count), out)
            }
            Physical::INT64 | Physical::DOUBLE => {
                self.write_numbers::<8>(&narrowed(bytes, count), out)
            }
            // Parquet has a wide decimal's digits in big-endian order.
            Physical::FIXED_LEN_BYTE_ARRAY => {
                let digits =
                    bytes.as_chunks().0.iter().map(|it| i128::from_le_bytes(*it).to_be_bytes());
                self.write_numbers(&Vec::from_iter(digits), out)
            }
            Physical::BYTE_ARRAY => {
                let values = || array.spans().flatten().map(|span| &bytes[span]);
                self.write_indexes(values(), count, bytes.len(), out).unwrap_or_else(|| {
                    self.bounds.iter_mut().for_each(|bounds| bounds.see(values()));
                    out.reserve(bytes.len() + count * size_of::<u32>());
                    values().for_each(|value| write_sized(value, out));
                    Encoding::PLAIN
                })
            }
            Physical::INT96 => unreachable!("only a column of nulls has this type"),
        }
    }

    fn write_numbers<const N: usize>(&mut self, values: &[[u8; N]], out: &mut Vec<u8>) -> Encoding {
        self.write_indexes(values.iter(), values.len(), size_of_val(values), out).unwrap_or_else(
            || {
                self.bounds
                    .iter_mut()
                    .for_each(|bounds| bounds.see(values.iter().map(|it| &it[..])));
                out.extend_from_slice(values.as_flattened());
                Encoding::PLAIN
            },
        )
    }

    fn write_indexes<V: AsRef<[u8]> + PartialEq>(
        &mut self,
        values: impl Iterator<Item = V>,
        count: usize,
        bytes: usize,
        out: &mut Vec<u8>,
    ) -> Option<Encoding> {
        let dictionary = self.dictionary.as_mut()?;
        let indexes = dictionary.index(values, count, bytes)?;
        let width = width_of(dictionary.entries().len() as u32 - 1).max(1);
        out.push(width as u8);
        hybrid(&indexes, width, out);
        Some(Encoding::RLE_DICTIONARY)
    }

    fn close_dictionary(&mut self, to: &mut Compressor) {
        let Some(dictionary) = self.dictionary.take().filter(|it| it.entries().len() > 0) else {
            return;
        };
        self.bounds.iter_mut().for_each(|bounds| bounds.see(dictionary.entries()));
        for entry in dictionary.entries() {
            match self.column.physical_type() {
                Physical::BYTE_ARRAY => write_sized(entry, &mut to.plain),
                _ => to.plain.extend_from_slice(entry),
            }
        }
        let page = to.finish(|buf| Page::DictionaryPage {
            buf,
            num_values: dictionary.entries().len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        });
        self.compressed_bytes += page.compressed_size();
        self.pages.insert(0, page);
    }

    /// The chunk as a file holds it, and what the footer says of it.
    pub fn close(mut self, rows: usize, to: &mut Compressor) -> Result<(Bytes, ColumnCloseResult)> {
        self.close_dictionary(to);
        let room = self.compressed_bytes + self.pages.len() * HEADER_BYTES;
        let mut bytes = TrackedWrite::new(Vec::with_capacity(room));
        let mut metadata = ColumnChunkMetaData::builder(self.column.clone());
        let (mut kinds, mut plain_bytes) = (Vec::<PageEncodingStats>::new(), 0);
        for page in self.pages {
            let (page_type, encoding) = (page.page_type(), page.encoding());
            match kinds.iter_mut().find(|it| it.page_type == page_type && it.encoding == encoding) {
                Some(kind) => kind.count += 1,
                None => kinds.push(PageEncodingStats { page_type, encoding, count: 1 }),
            }
            plain_bytes +=
                SerializedPageWriter::new(&mut bytes).write_page(page)?.uncompressed_size;
            if page_type == PageType::DICTIONARY_PAGE {
                let end = bytes.bytes_written() as i64;
                metadata = metadata.set_dictionary_page_offset(Some(0)).set_data_page_offset(end);
            }
        }
        if let Some(bounds) = self.bounds {
            metadata = metadata
                .set_statistics(bounds.statistics(self.column.physical_type(), self.nulls as u64));
        }
        let bytes = bytes.into_inner()?;
        let metadata = metadata
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?))
            .set_encodings(kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(kinds)
            .set_num_values(self.entries as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(plain_bytes as i64);
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes.into(), closed))
    }
}

/// A decimal or a time may be stored in fewer bits than its array has for it.
fn narrowed<const N: usize>(bytes: &[u8], count: usize) -> Cow<'_, [[u8; N]]> {
    match bytes.as_chunks::<N>().0 {
        values if values.len() == count => values.into(),
        parts => parts.iter().step_by(parts.len() / count).copied().collect(),
    }
}

/// A column with only one level writes none.
fn write_levels(levels: &[i16], most: i16, out: &mut Vec<u8>) {
    if most > 0 {
        let mut packed = Vec::with_capacity(levels.len() / 2);
        hybrid(levels, width_of(most as u32), &mut packed);
        write_sized(&packed, out);
    }
}

#[inline(always)]
fn write_sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}
