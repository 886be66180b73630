//! Finds which of a file's messages a record is. Each registry's serializers say so in a way of their own.

use std::collections::HashMap;

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::{Indexes, Plan, Root};
use crate::error::Result;
use crate::frame::Framing;
use crate::input::Input;
use crate::{DecodeError, Frame};

/// More than messages can nest in a schema.
const MAX_INDEXES: i64 = 100;
/// Field 1 with a length: the name in the message that Apicurio puts in front of a record.
const NAME_TAG: u8 = 0x0a;

/// Places in [`Plan::roots`].
#[derive(Debug)]
pub(super) struct Directory {
    /// In Glue's order. `None` is the entry of a map, which Glue counts and no record is.
    by_glue_index: Vec<Option<usize>>,
    /// By full name, and by the short name that Apicurio writes, which several messages may have.
    by_name: HashMap<Box<[u8]>, Vec<usize>>,
}

impl Directory {
    /// `roots` are in the order of [`Plan::roots`].
    pub(super) fn new(file: &FileDescriptor, roots: &[&MessageDescriptor]) -> Self {
        let places: HashMap<_, _> =
            roots.iter().map(|message| message.full_name()).zip(0..).collect();
        let mut all: Vec<_> = file.messages().collect();
        let mut next = 0;
        while let Some(message) = all.get(next).cloned() {
            all.extend(message.child_messages());
            next += 1;
        }
        all.sort_by(|one, other| one.full_name().cmp(other.full_name()));
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (place, message) in roots.iter().enumerate() {
            by_name.entry(message.name().as_bytes().into()).or_default().push(place);
            if message.full_name() != message.name() {
                by_name.entry(message.full_name().as_bytes().into()).or_default().push(place);
            }
        }
        let by_glue_index =
            all.iter().map(|message| places.get(message.full_name()).copied()).collect();
        Self { by_glue_index, by_name }
    }
}

impl Plan {
    /// Which message the record is, and its bytes after whatever says so.
    #[inline]
    pub(crate) fn root<'f>(&self, frame: &Frame<'f>) -> Result<(&Root, &'f [u8])> {
        let mut input = Input { rest: frame.payload };
        let root = match frame.framing {
            Framing::Prefix | Framing::LongPrefix => match self.root_in_front(&mut input)? {
                Some(root) => root,
                None => self.root_without_indexes(frame.payload)?,
            },
            Framing::Header { rest } => match self.indexed_root(&mut Input { rest }) {
                Some(root) => root,
                None => self.root_without_indexes(rest)?,
            },
            Framing::ApicurioHeaders { message: Some(name) } => {
                self.root_called(name)?.ok_or_else(|| {
                    DecodeError::new(
                        "the header apicurio.protobuf.type names no message of the schema",
                    )
                })?
            }
            Framing::ApicurioHeaders { message: None } => match (&self.named_root, &self.roots[..])
            {
                (Some(root), _) | (None, [(_, root)]) => root,
                _ => {
                    return Err(DecodeError::new(
                        "the record has no header apicurio.protobuf.type: set messageType to the message's name",
                    ));
                }
            },
            Framing::Glue => {
                let index = usize::try_from(input.varint()?).ok();
                let place = index.and_then(|index| *self.directory.by_glue_index.get(index)?);
                let unknown =
                    || DecodeError::new("the message index names no message of the schema");
                &self.roots[place.ok_or_else(unknown)?].1
            }
        };
        Ok((root.as_ref().map_err(Clone::clone)?, input.rest))
    }

    /// Reads Apicurio's name or Confluent's indexes. With neither, it reads nothing.
    #[inline]
    pub(super) fn root_in_front(&self, input: &mut Input<'_>) -> Result<Option<&Result<Root>>> {
        if let Some(root) = self.root_named_in_front(input)? {
            return Ok(Some(root));
        }
        let mut after = *input;
        let root = self.indexed_root(&mut after);
        if root.is_some() {
            *input = after;
        }
        Ok(root)
    }

    /// The name is a message with its length in front. Indexes cannot look like that and also spell a message's name.
    #[inline]
    fn root_named_in_front(&self, input: &mut Input<'_>) -> Result<Option<&Result<Root>>> {
        let mut after = *input;
        let mut name = || {
            let length = usize::try_from(after.varint().ok()?).ok()?;
            let mut field =
                Input { rest: after.rest.split_off(..length)?.strip_prefix(&[NAME_TAG])? };
            (field.varint().ok()? == field.rest.len() as u64).then_some(field.rest)
        };
        let Some(name) = name() else { return Ok(None) };
        let root = self.root_called(name)?;
        if root.is_some() {
            *input = after;
        }
        Ok(root)
    }

    fn root_called(&self, name: &[u8]) -> Result<Option<&Result<Root>>> {
        match self.directory.by_name.get(name).map(Vec::as_slice) {
            None => Ok(None),
            Some(&[place]) => Ok(Some(&self.roots[place].1)),
            Some(places) => {
                let is_meant = |root: &&Result<Root>| match (root, &self.named_root) {
                    (Ok(root), Some(Ok(named))) => root.message == named.message,
                    _ => false,
                };
                let meant = places.iter().map(|&place| &self.roots[place].1).find(is_meant);
                meant.map(Some).ok_or_else(|| {
                    DecodeError::new(
                        "several messages of the schema have the name that the record gives: set messageType to the full name",
                    )
                })
            }
        }
    }

    fn root_without_indexes(&self, in_their_place: &[u8]) -> Result<&Result<Root>> {
        // A message starts with a field's tag, which is 8 or more. So does a count of four indexes, but seldom a valid one.
        if matches!(in_their_place, [..8, ..]) {
            return Err(DecodeError::new("the message indexes name no message of the schema"));
        }
        self.named_root.as_ref().ok_or_else(|| {
            DecodeError::new(
                "the producer left the Protobuf message indexes out: set messageType to the message's name",
            )
        })
    }

    fn indexed_root(&self, input: &mut Input<'_>) -> Option<&Result<Root>> {
        let indexes = match input.long().ok()? {
            0 => Indexes::from_slice(&[0]),
            count @ 1..=MAX_INDEXES => {
                (0..count).map(|_| input.long().ok()?.try_into().ok()).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let found = self.roots.binary_search_by(|(candidate, _)| candidate.cmp(&indexes)).ok()?;
        Some(&self.roots[found].1)
    }
}
