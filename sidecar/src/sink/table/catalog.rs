//! A table as the database has it. Each transaction reads it anew, so that no change by another can go unnoticed.

use penstock_crds::TableSink;
use penstock_table::sql::{Dialect, Naming, SqlType, literal, quoted};
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

#[derive(Clone)]
pub(super) struct TableName {
    pub schema: String,
    pub table: String,
    /// The two together, for a statement.
    pub quoted: String,
    /// The same for the schema's offsets table.
    pub offsets: String,
}

/// The rows of several queries, each of which starts its rows with a word of its own.
pub(super) struct Answer(pub Vec<SimpleQueryMessage>);

/// A table that does not exist has no columns.
#[derive(Default)]
pub(super) struct StoredTable {
    pub columns: Vec<StoredColumn>,
    /// The columns of each unique constraint, in the table's order. The primary key is first.
    pub keys: Vec<Vec<usize>>,
}

pub(super) struct StoredColumn {
    pub name: String,
    /// With any domain replaced by the type under it.
    pub ty: SqlType,
    pub is_domain: bool,
    /// The type with no length, since a cast to `varchar(3)` cuts where an assignment refuses.
    pub cast: String,
    pub has_default: bool,
    pub comment: Option<String>,
}

impl TableName {
    pub fn new(schema: Option<&str>, table: &str, current_schema: &str, naming: Naming) -> Self {
        let schema = schema.map_or(current_schema.to_owned(), |schema| naming.identifier(schema));
        let table = naming.identifier(table);
        let within = |table: &str| format!("{}.{}", quoted(&schema), quoted(table));
        Self { quoted: within(&table), offsets: within(TableSink::OFFSETS_TABLE), schema, table }
    }

    /// The text with `TABLE` and `SCHEMA` for the two names, as Penstock quotes them and as the server does.
    pub fn concealed(&self, text: &str) -> String {
        let mut text = text
            .replace(&self.quoted, "SCHEMA.TABLE")
            .replace(&format!("\"{}.{}\"", self.schema, self.table), "SCHEMA.TABLE");
        for (kind, name) in [("table", &self.table), ("schema", &self.schema)] {
            let stand_in = kind.to_uppercase();
            for (written, shown) in [
                (quoted(name), stand_in.clone()),
                (format!("\"{name}\""), stand_in.clone()),
                (format!("{kind} {name}"), format!("{kind} {stand_in}")),
                (format!("constraint {name}"), format!("constraint {stand_in}")),
            ] {
                text = text.replace(&written, &shown);
            }
        }
        text
    }

    /// The queries that `StoredTable::read` reads.
    pub fn describe(&self, dialect: Dialect) -> String {
        let table = self.id_of(&self.table);
        match dialect {
            Dialect::Postgres => format!(
                "WITH RECURSIVE base AS (\
                 SELECT attrelid, attnum, atttypid AS id, atttypmod AS modifier, '' AS suffix, 0 AS depth \
                 FROM pg_attribute WHERE attrelid = ({table}) AND attnum > 0 AND NOT attisdropped \
                 UNION ALL SELECT attrelid, attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, \
                 CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, \
                 CASE typtype WHEN 'd' THEN suffix ELSE '[]' END, depth + 1 \
                 FROM base, LATERAL (SELECT * FROM pg_type WHERE oid = id LIMIT 1) AS t \
                 WHERE typtype = 'd' OR (typcategory = 'A' AND typlen = -1)) \
                 SELECT DISTINCT ON (attnum) 'column', attnum, attname, atthasdef OR attidentity <> '', \
                 col_description(attrelid, attnum), format_type(atttypid, atttypmod), \
                 format_type(id, modifier) || suffix, format_type(id, -1) || suffix \
                 FROM base JOIN pg_attribute USING (attrelid, attnum) WHERE attrelid = ({table}) \
                 ORDER BY attnum, depth DESC; \
                 SELECT 'key', indkey, indnkeyatts FROM pg_index WHERE indrelid = ({table}) \
                 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL ORDER BY indisprimary DESC"
            ),
            Dialect::Redshift => format!(
                "SELECT 'column', attnum, attname, atthasdef, col_description(attrelid, attnum), \
                 format_type(atttypid, atttypmod) FROM pg_attribute \
                 WHERE attrelid = ({table}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum; \
                 SELECT 'key', conkey FROM pg_constraint \
                 WHERE conrelid = ({table}) AND contype IN ('p', 'u') ORDER BY contype"
            ),
        }
    }

    /// Gives a row `schema` and a row `offsets`, if those exist.
    pub fn describe_schema(&self) -> String {
        format!(
            "SELECT 'schema' FROM pg_namespace WHERE nspname = {}; SELECT 'offsets' FROM pg_class WHERE oid = ({})",
            literal(&self.schema),
            self.id_of(TableSink::OFFSETS_TABLE)
        )
    }

    fn id_of(&self, table: &str) -> String {
        format!(
            "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
             WHERE n.nspname = {} AND c.relname = {}",
            literal(&self.schema),
            literal(table)
        )
    }
}

impl Answer {
    pub fn rows<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a SimpleQueryRow> {
        self.0.iter().filter_map(move |message| match message {
            SimpleQueryMessage::Row(row) if row.get(0) == Some(word) => Some(row),
            _ => None,
        })
    }

    pub fn has(&self, word: &str) -> bool {
        self.rows(word).next().is_some()
    }
}

impl StoredTable {
    pub fn read(answer: &Answer) -> Self {
        fn text(row: &SimpleQueryRow, place: usize) -> Option<&str> {
            row.try_get(place).ok().flatten()
        }
        let numbers = Vec::from_iter(answer.rows("column").map(|row| text(row, 1)));
        let column = |row| {
            let declared = text(row, 5).unwrap_or_default();
            let base = text(row, 6).unwrap_or(declared);
            StoredColumn {
                name: text(row, 2).unwrap_or_default().into(),
                has_default: text(row, 3) == Some("t"),
                comment: text(row, 4).map(Into::into),
                ty: SqlType::parse(base),
                is_domain: base != declared,
                cast: text(row, 7).unwrap_or(declared).into(),
            }
        };
        let key = |row| {
            // An index lists the columns that it only includes after those of its key.
            let length = text(row, 2).and_then(|it| it.parse().ok()).unwrap_or(usize::MAX);
            let listed = text(row, 1)?.trim_matches(['{', '}']).split([' ', ',']).take(length);
            let places = listed.map(|number| numbers.iter().position(|it| *it == Some(number)));
            let mut places: Vec<_> = places.collect::<Option<_>>()?;
            places.sort();
            Some(places)
        };
        Self {
            columns: answer.rows("column").map(column).collect(),
            keys: answer.rows("key").filter_map(key).collect(),
        }
    }

    pub fn exists(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}
