//! Turns any text into a name that the database keeps as it is, and quotes names and strings.

use sha2::{Digest, Sha256};

use super::Dialect;
use crate::POSITION;

/// The column for a key that is not a record.
pub const KEY: &str = "_key";
/// The column for members that have none of their own.
pub const EXTRA: &str = "_extra";

const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
const REDSHIFT_SYSTEM_COLUMNS: [&str; 3] = ["oid", "insertxid", "deletexid"];
const DIGEST_BYTES: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Naming {
    pub dialect: Dialect,
    /// The database cuts a longer name, with no error.
    pub max_bytes: usize,
    /// Whether the table has the columns of [`POSITION`].
    pub has_position: bool,
}

impl Naming {
    pub fn new(dialect: Dialect, has_position: bool) -> Self {
        let max_bytes = if dialect == Dialect::Redshift { 127 } else { 63 };
        Self { dialect, max_bytes, has_position }
    }

    /// For a schema or a table. A name that cannot be kept whole ends in a digest of all of it.
    pub fn identifier(self, name: &str) -> String {
        if name.is_empty() || name.len() > self.max_bytes || name.contains(char::is_control) {
            self.with_digest(name)
        } else {
            self.folded(name)
        }
    }

    /// It depends on this field alone, so that no other field's coming or going moves it to another column.
    pub fn column(self, field: &str) -> String {
        // `xmin_` gains an underscore too, since `xmin` has taken its name.
        match self.is_reserved(self.folded(field).trim_end_matches('_')) {
            true => self.identifier(&format!("{field}_")),
            false => self.identifier(field),
        }
    }

    /// A name that no other text gets, whatever their case.
    pub(super) fn with_digest(self, name: &str) -> String {
        let start = self.folded(name).replace(char::is_control, "_");
        let start = &start[..start.floor_char_boundary(self.max_bytes - 2 * DIGEST_BYTES - 1)];
        let digest = Sha256::digest(name);
        let digest: String = digest[..DIGEST_BYTES].iter().map(|it| format!("{it:02x}")).collect();
        format!("{start}_{digest}")
    }

    /// Redshift puts even a quoted name in lower case.
    pub(super) fn folded(self, name: &str) -> String {
        match self.dialect {
            Dialect::Postgres => name.to_owned(),
            Dialect::Redshift => name.to_ascii_lowercase(),
        }
    }

    fn is_reserved(self, name: &str) -> bool {
        SYSTEM_COLUMNS.contains(&name)
            || [KEY, EXTRA].contains(&name)
            || (self.dialect == Dialect::Redshift && REDSHIFT_SYSTEM_COLUMNS.contains(&name))
            || (self.has_position && POSITION.iter().any(|(taken, _)| *taken == name))
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string constant, less any NUL.
pub fn literal(text: &str) -> String {
    let text = text.replace('\0', "");
    if !text.contains('\\') {
        return format!("'{}'", text.replace('\'', "''"));
    }
    // Between single quotes a backslash is an escape in Redshift, and in PostgreSQL depends on a setting.
    let mut tag = format!("$t{}", text.len());
    while text.contains(&tag) {
        tag.push_str(&format!("{:02x}", Sha256::digest([tag.as_str(), &text].concat())[0]));
    }
    format!("{tag}${text}{tag}$")
}
