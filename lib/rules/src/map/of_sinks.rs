//! Each sink's own `map`. It sees only what the Pipe's `map` left, so it cannot bring back a masked field.

use super::{Mapper, Steps};
use crate::{BadRecord, Mapped, Placement, SinkValue, expr::Scope, json::Json};

pub(crate) struct SinkMappers {
    /// By sink.
    mappers: Vec<Mapper>,
    /// A bit for each sink that has a `map`.
    with_steps: u32,
}

impl SinkMappers {
    pub fn new<'s>(maps: impl Iterator<Item = &'s Steps>) -> Self {
        let (mut mappers, mut with_steps) = (Vec::new(), 0);
        for (sink, steps) in maps.enumerate() {
            mappers.push(Mapper::default());
            with_steps |= u32::from(!steps.is_empty()) << sink;
        }
        Self { mappers, with_steps }
    }

    /// Gives each of `sinks` that has a `map` its value, in `placements`. `shared` is the result of the Pipe's `map`.
    #[inline]
    pub fn apply<'s>(
        &mut self,
        maps: impl Iterator<Item = &'s Steps>,
        sinks: u32,
        shared: Option<&Mapped<'_>>,
        scope: &Scope<'_>,
        placements: &mut Vec<Placement>,
    ) -> Result<(), BadRecord> {
        let sinks = sinks & self.with_steps;
        let Some((decoded, _)) = scope.value.filter(|_| sinks != 0) else { return Ok(()) };
        let (json, shape) =
            shared.map_or((decoded, scope.input.shape), |it| (Json::new(it.json), it.shape));
        placements.reserve_exact(self.mappers.len() - placements.len());
        placements.resize_with(self.mappers.len(), Placement::default);
        for (sink, steps) in maps.enumerate().filter(|(sink, _)| sinks >> sink & 1 == 1) {
            let Mapped { json, shape } = self.mappers[sink].apply(steps, json, shape, scope)?;
            placements[sink].value = Some(SinkValue { json: json.into(), shape: shape.cloned() });
        }
        Ok(())
    }
}
