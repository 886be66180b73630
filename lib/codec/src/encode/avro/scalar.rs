//! Avro's primitive and logical types, enums and fixeds.

use penstock_schema::avro::{Body, Logical, Type};
use uuid::Uuid;

use super::Writer;
use crate::encode::{prepend, zigzag};
use crate::read::{Problem, Reader, SchemaMismatch};

impl Writer<'_> {
    pub(super) fn plain(&mut self, ty: &Type, json: &mut Reader<'_>) -> Result<(), SchemaMismatch> {
        match ty {
            Type::Null if json.null()? => {}
            Type::Null => {
                return Err(Problem::WrongType { expected: "null", found: json.peek()? }.into());
            }
            Type::Boolean => self.out.push(json.boolean()?.into()),
            Type::Int(_) => zigzag(json.integer::<i32>()?.into(), self.out),
            Type::Long(_) => zigzag(json.integer()?, self.out),
            // Rounding a default is the schema's own doing.
            Type::Float if self.in_default => {
                self.out.extend((json.float64()? as f32).to_le_bytes())
            }
            Type::Float => self.out.extend(json.float32()?.to_le_bytes()),
            Type::Double => self.out.extend(json.float64()?.to_le_bytes()),
            Type::String(_) => self.sized(json.string()?.as_bytes()),
            Type::Named(id) if matches!(self.schema[*id].body, Body::Enum { .. }) => {
                let symbol = self.names[id].find(&json.string()?, 0);
                zigzag(symbol.ok_or(Problem::Malformed("a symbol of its enum"))? as i64, self.out);
            }
            _ if self.in_default => {
                let bytes: Result<Vec<u8>, _> = json.string()?.chars().map(u8::try_from).collect();
                self.bytes(ty, &bytes.or(Err(Problem::InvalidDefault))?)?;
            }
            _ => self.bytes(ty, &json.bytes()?)?,
        }
        Ok(())
    }

    pub(super) fn logical(
        &mut self,
        logical: Logical,
        ty: &Type,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        match logical {
            Logical::Date => zigzag(json.date()?.into(), self.out),
            Logical::Time(unit) if matches!(ty, Type::Int(_)) => {
                zigzag(json.time::<i32>(unit)?.into(), self.out);
            }
            Logical::Time(unit) => zigzag(json.time(unit)?, self.out),
            Logical::Timestamp { unit, utc, .. } => zigzag(json.timestamp(unit, utc)?, self.out),
            Logical::ZonedTimestamp => self.sized(json.string()?.as_bytes()),
            Logical::Uuid => {
                let text = json.string()?;
                let uuid = Uuid::try_parse(&text)
                    .ok()
                    .filter(|_| text.len() == uuid::fmt::Hyphenated::LENGTH);
                let uuid = uuid.ok_or(Problem::Malformed("a hyphenated UUID"))?;
                let is_text = matches!(ty, Type::String(_));
                self.bytes(ty, if is_text { text.as_bytes() } else { uuid.as_bytes() })?;
            }
            Logical::Decimal { precision, scale } => {
                let unscaled = json.decimal()?.fit(precision, scale)?.unscaled_bytes();
                let size = self.fixed_size(ty).unwrap_or(0);
                let sign = if unscaled[0] >= 0x80 { 0xff } else { 0 };
                let padding = vec![sign; size.saturating_sub(unscaled.len())];
                self.bytes(ty, &[padding, unscaled].concat())?;
            }
            Logical::BigDecimal => {
                let (decimal, start) = (json.decimal()?, self.out.len());
                self.sized(&decimal.unscaled_bytes());
                zigzag(decimal.scale().into(), self.out);
                let length = self.out.len() - start;
                prepend(start, self.out, |out| zigzag(length as i64, out));
            }
            Logical::VariableScaleDecimal => {
                let decimal = json.decimal()?;
                zigzag(decimal.scale().into(), self.out);
                self.sized(&decimal.unscaled_bytes());
            }
            Logical::Duration => self.duration(json)?,
        }
        Ok(())
    }

    fn duration(&mut self, json: &mut Reader<'_>) -> Result<(), SchemaMismatch> {
        const PARTS: [&str; 3] = ["months", "days", "milliseconds"];
        let mut amounts = [None; PARTS.len()];
        json.object(|json, name| {
            let part = PARTS.iter().position(|part| *part == name);
            let part = part.ok_or_else(|| SchemaMismatch::unknown_field(&name))?;
            let amount = json.integer::<u32>().map_err(|mismatch| mismatch.in_field(&name))?;
            match amounts[part].replace(amount) {
                None => Ok(()),
                Some(_) => Err(SchemaMismatch::from(Problem::Repeated).in_field(&name)),
            }
        })?;
        for (part, amount) in PARTS.into_iter().zip(amounts) {
            let amount =
                amount.ok_or_else(|| SchemaMismatch::from(Problem::Missing).in_field(part))?;
            self.out.extend(amount.to_le_bytes());
        }
        Ok(())
    }

    fn bytes(&mut self, ty: &Type, bytes: &[u8]) -> Result<(), Problem> {
        match self.fixed_size(ty) {
            None => self.sized(bytes),
            Some(size) if size == bytes.len() => self.out.extend(bytes),
            Some(size) => return Err(Problem::WrongLength(size)),
        }
        Ok(())
    }

    fn fixed_size(&self, ty: &Type) -> Option<usize> {
        match ty {
            Type::Named(id) if let Body::Fixed { size } = self.schema[*id].body => Some(size),
            _ => None,
        }
    }
}
