//! Records as the broker holds them, packed into one buffer with a row index.

/// A record, borrowed from a batch or from its caller's own bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RawRecord<'a> {
    pub offset: i64,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// A record's headers, in order. A name may repeat, and a value may be null.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Headers<'a>(&'a [u8]);

/// Owns the bytes that `Headers` borrows.
#[derive(Clone, Default)]
pub struct HeaderBuffer(Vec<u8>);

/// Records of one partition, in the order of their offsets.
#[derive(Clone, Default)]
pub struct RawBatch {
    /// Each record's key, value and headers, end to end.
    bytes: Vec<u8>,
    rows: Vec<Row>,
}

/// Kafka's own lengths are 32 bits, and a batch ends long before its buffer could pass that.
#[derive(Clone, Copy)]
struct Row {
    offset: i64,
    timestamp: i64,
    start: u32,
    key: Length,
    value: Length,
    headers: u32,
}

/// The length of bytes that may be null.
#[derive(Clone, Copy)]
struct Length(u32);

/// Kafka's own mark for a record without a timestamp.
const NO_TIMESTAMP: i64 = -1;

impl Length {
    const NULL: u32 = u32::MAX;

    #[inline]
    fn of(bytes: Option<&[u8]>) -> Self {
        Self(bytes.map_or(Self::NULL, |bytes| bytes.len() as u32))
    }

    /// Takes this many bytes off the front of `rest`.
    #[inline]
    fn take<'a>(self, rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        (self.0 != Self::NULL).then(|| rest.split_off(..self.0 as usize)).flatten()
    }
}

impl<'a> RawRecord<'a> {
    /// The last header of that name, as Kafka's own clients choose.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        self.headers.filter(|&(other, _)| other == name).last()?.1
    }

    /// What the record takes up in a batch.
    #[inline]
    pub fn memory(&self) -> usize {
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        size_of::<Row>() + length(self.key) + length(self.value) + self.headers.0.len()
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = (&'a str, Option<&'a [u8]>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut field = || {
            let (length, rest) = self.0.split_first_chunk()?;
            self.0 = rest;
            Some(Length(u32::from_le_bytes(*length)).take(&mut self.0))
        };
        let name = str::from_utf8(field()??).expect("only text is stored as a name");
        Some((name, field()?))
    }
}

impl HeaderBuffer {
    pub fn push(&mut self, name: &str, value: Option<&[u8]>) {
        for field in [Some(name.as_bytes()), value] {
            self.0.extend_from_slice(&Length::of(field).0.to_le_bytes());
            self.0.extend_from_slice(field.unwrap_or_default());
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn headers(&self) -> Headers<'_> {
        Headers(&self.0)
    }
}

impl<'a> FromIterator<(&'a str, Option<&'a [u8]>)> for HeaderBuffer {
    fn from_iter<I: IntoIterator<Item = (&'a str, Option<&'a [u8]>)>>(headers: I) -> Self {
        let mut buffer = Self::default();
        headers.into_iter().for_each(|(name, value)| buffer.push(name, value));
        buffer
    }
}

impl RawBatch {
    #[inline]
    pub fn push(&mut self, record: RawRecord<'_>) {
        self.rows.push(Row {
            offset: record.offset,
            timestamp: record.timestamp.unwrap_or(NO_TIMESTAMP),
            start: self.bytes.len() as u32,
            key: Length::of(record.key),
            value: Length::of(record.value),
            headers: record.headers.0.len() as u32,
        });
        self.bytes.extend_from_slice(record.key.unwrap_or_default());
        self.bytes.extend_from_slice(record.value.unwrap_or_default());
        self.bytes.extend_from_slice(record.headers.0);
    }

    #[inline]
    pub fn get(&self, row: usize) -> RawRecord<'_> {
        let (timestamp, row) = (self.timestamp(row), &self.rows[row]);
        let mut rest = &self.bytes[row.start as usize..];
        RawRecord {
            offset: row.offset,
            timestamp,
            key: row.key.take(&mut rest),
            value: row.value.take(&mut rest),
            headers: Headers(&rest[..row.headers as usize]),
        }
    }

    #[inline]
    pub fn offset(&self, row: usize) -> i64 {
        self.rows[row].offset
    }

    #[inline]
    pub fn timestamp(&self, row: usize) -> Option<i64> {
        Some(self.rows[row].timestamp).filter(|&timestamp| timestamp != NO_TIMESTAMP)
    }

    /// The records from `row` on.
    pub fn iter_from(&self, row: usize) -> impl Iterator<Item = RawRecord<'_>> + Clone {
        (row..self.len()).map(|row| self.get(row))
    }

    pub fn offsets(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.rows.iter().map(|row| row.offset)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The sum of its records' `memory`. A clone has no spare capacity, so this is all that it holds.
    #[inline]
    pub fn memory(&self) -> usize {
        self.bytes.len() + self.rows.len() * size_of::<Row>()
    }

    /// Moves the records into a batch without spare capacity. This one keeps its own, unless that is above `kept_bytes`.
    pub fn take(&mut self, kept_bytes: usize) -> Self {
        let batch =
            Self { bytes: take_bytes(&mut self.bytes, kept_bytes), rows: self.rows.clone() };
        self.rows.clear();
        batch
    }
}

/// As `RawBatch::take`, for any buffer that is filled again and again.
pub fn take_bytes(buffer: &mut Vec<u8>, kept_bytes: usize) -> Vec<u8> {
    let mut bytes =
        if buffer.capacity() > kept_bytes { std::mem::take(buffer) } else { buffer.clone() };
    bytes.shrink_to_fit();
    buffer.clear();
    bytes
}

impl<'a> FromIterator<RawRecord<'a>> for RawBatch {
    fn from_iter<I: IntoIterator<Item = RawRecord<'a>>>(records: I) -> Self {
        let mut batch = Self::default();
        records.into_iter().for_each(|record| batch.push(record));
        batch.take(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_gives_back_what_it_was_given_and_tells_null_from_empty() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bytes = || {
            let bytes: Vec<_> = (0..random.usize(..4)).map(|_| random.u8(..)).collect();
            random.bool().then_some(bytes)
        };
        let parts: Vec<[_; 4]> = (0..500).map(|_| std::array::from_fn(|_| bytes())).collect();
        let pairs: Vec<_> =
            parts.iter().map(|it| [("é", it[2].as_deref()), ("", it[3].as_deref())]).collect();
        let headers: Vec<_> = pairs.iter().map(|&it| HeaderBuffer::from_iter(it)).collect();
        let record = |row: usize| RawRecord {
            offset: 2 * row as i64,
            timestamp: (!row.is_multiple_of(3)).then_some(row as i64),
            key: parts[row][0].as_deref(),
            value: parts[row][1].as_deref(),
            headers: headers[row].headers(),
        };
        let batch: RawBatch = (0..500).map(record).collect();
        for (row, pairs) in pairs.iter().enumerate() {
            assert!(batch.get(row) == record(row), "row {row}");
            assert_eq!(Vec::from_iter(batch.get(row).headers), pairs);
        }
        assert_eq!(batch.memory(), batch.iter_from(0).map(|it| it.memory()).sum::<usize>());
    }

    #[test]
    fn the_last_header_of_a_name_counts_even_if_it_is_null() {
        let buffer = HeaderBuffer::from_iter([
            ("a", Some(&b"1"[..])),
            ("b", Some(b"2")),
            ("a", Some(b"3")),
            ("b", None),
        ]);
        let record = RawRecord { headers: buffer.headers(), ..RawRecord::default() };
        assert_eq!([record.header("a"), record.header("b")], [Some(&b"3"[..]), None]);
    }
}
