//! Checks a PostgreSQL or Redshift sink.

use penstock_crds::{Database, Sink, TableMode, TableSink};

use crate::{DatabaseUrl, Problems, checks};

/// `sink_at` is the place of the `Sink` that holds these settings.
pub(super) fn check(
    database: Database,
    sink: &TableSink,
    shared: &Sink,
    sink_at: &str,
    problems: &mut Problems,
) {
    let at = &format!("{sink_at}.{}", database.field());
    let url = problems.check(format!("{at}.url"), DatabaseUrl::parse(&sink.url, database));
    match (url.map(|url| url.user.is_some()), sink.auth.is_some()) {
        (Some(true), true) => problems.add(format!("{at}.url"), "must not name a user, since `auth` does"),
        (Some(false), false) => problems.add(
            at,
            "set `auth`; or, for a login that needs no password, name the user in the URL: postgresql://user@host/database",
        ),
        _ => {}
    }
    if let Some(tls) = &sink.tls {
        checks::optional_tls(tls, at, problems);
    }
    if let Some(auth) = &sink.auth {
        checks::login(&auth.basic, &format!("{at}.auth.basic"), problems);
    }
    let choices =
        [("table", sink.table.is_some()), ("tableExpression", sink.table_expression.is_some())];
    problems.check(at, checks::exactly_one(&choices));
    if let Some(table) = &sink.table {
        let name = match table.contains('"') {
            true => Err("is taken as it is written, upper case included, so leave out the quotes"),
            false => TableSink::split_name(table),
        };
        problems.check(format!("{at}.table"), name.map_err(|it| format!("the table's name {it}")));
    }
    problems.check(format!("{at}.timeout"), checks::not_zero(sink.timeout.map(|it| it.0)));
    match sink.mode {
        TableMode::Upsert if !shared.sends_key() => problems.add(
            format!("{at}.mode"),
            "the key is the table's primary key, so `sendKey: false` cannot hold it back: set `mode: Append`, or send a pseudonym instead with `keyExpression: sha256(toJson(key))`",
        ),
        TableMode::Append if shared.dead_letter_after.is_some() => problems.add(
            format!("{sink_at}.deadLetterAfter"),
            "cannot be used with `mode: Append`: a commit that got no answer may have written the record, and a redrive would write it again",
        ),
        _ => {}
    }
}
