//! Classes a database's errors by their SQLSTATE. The server's own words may quote a value, so where they could, only a
//! dead letter gets them.

use std::{error::Error as _, io, time::Duration};

use penstock_crds::TableSink;
use penstock_manifest::DatabaseUrl;
use penstock_net::{Failure, Service, Symptom};
use tokio_postgres::{Error, error::DbError};

use super::Settings;

const ENDED_EARLY: &str = "the connection ended before the login";

#[derive(Clone)]
pub(super) struct Classifier {
    pub service: Service,
    /// The sink and its hosts.
    name: String,
    field: &'static str,
    timeout: Duration,
}

/// What the statement that failed was about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum About {
    /// Only these can be a record's fault.
    Rows,
    Table,
}

impl Classifier {
    pub fn new(settings: &Settings, url: &DatabaseUrl) -> Self {
        Self {
            service: Service::sink(&settings.name, settings.field).at(&url.address()),
            name: format!("sink {} at {}", settings.name, url.address()),
            field: settings.field,
            timeout: settings.timeout,
        }
    }

    pub fn timed_out(&self) -> Failure {
        let message = format!("{} did not answer within {:?}", self.name, self.timeout);
        Failure::outage("SinkTimedOut", message)
            .with_fix(format!("if it needs longer, raise {}.timeout", self.field))
            .with_symptom(Symptom::NoAnswer)
    }

    pub fn unreachable(&self, why: &str) -> Failure {
        let fix = format!(
            "if that lasts, check that it is running, and the host and port in {}.url",
            self.field
        );
        Failure::outage("SinkUnreachable", format!("cannot reach {}: {why}", self.name))
            .with_fix(fix)
            .with_symptom(Symptom::NoConnection)
    }

    pub fn connecting(&self, error: &io::Error) -> Failure {
        match error.raw_os_error() {
            _ if let Some(failure) = self.service.tls_failure_in(error) => failure,
            Some(_) => self.unreachable(&error.kind().to_string()),
            None if error.kind() == io::ErrorKind::UnexpectedEof => self.unreachable(ENDED_EARLY),
            None => self.unreachable("its name does not resolve"),
        }
    }

    pub fn no_tls(&self) -> Failure {
        Failure::misconfiguration(
            "SinkTlsFailed",
            format!("no TLS connection to {}: it does not offer TLS", self.name),
            format!("turn on `ssl` there, or set {}.tls.enabled to false", self.field),
        )
    }

    pub fn logging_in(&self, error: &Error) -> Failure {
        // The driver tells its own errors apart only in words.
        let words =
            format!("{error}: {}", error.source().map(ToString::to_string).unwrap_or_default());
        match error.as_db_error() {
            Some(error) => self.refusal(error, About::Table).with_symptom(Symptom::NoConnection),
            _ if let Some(failure) = self.service.tls_failure_in(error) => failure,
            _ if words.contains("password missing") => self.unauthorized("asks for a password"),
            _ if words.contains("authentication") => {
                self.unauthorized("asks for a login other than by password or certificate")
            }
            _ => self.unreachable(ENDED_EARLY),
        }
    }

    pub fn statement(&self, error: &Error, about: About) -> Failure {
        match error.as_db_error() {
            Some(error) => self.refusal(error, about),
            None => self.unreachable("the connection was lost").with_symptom(Symptom::NoAnswer),
        }
    }

    fn refusal(&self, error: &DbError, about: About) -> Failure {
        let (name, field, code) = (&self.name, self.field, error.code().code());
        let mut message = format!("{name} answered with SQLSTATE {code}");
        let class = code.get(..2).unwrap_or_default();
        if about == About::Table || matches!(class, "53" | "55" | "57") || code == "42501" {
            message = format!("{message}: {}", error.message().replace(char::is_control, " "));
        }
        let detail = [error.message()].into_iter().chain(error.detail());
        let detail = Vec::from_iter(detail).join(": ");
        let is_about_offsets = error.table() == Some(TableSink::OFFSETS_TABLE);
        let wrong = |reason, fix: String| Failure::misconfiguration(reason, &message, fix);
        match (class, code) {
            // Two owners of a partition have both added its first offset.
            (_, "23505") if is_about_offsets => Failure::outage("SinkUnavailable", message),
            // 21000 is two keys that the table takes for one, and P0001 a trigger's RAISE.
            ("21" | "22" | "23" | "44", _) | (_, "54000" | "54001" | "P0001")
                if about == About::Rows && !is_about_offsets =>
            {
                let constraint = error.constraint().map(|it| format!(" for constraint {it}"));
                let place = constraint.or(error.column().map(|it| format!(" for column {it}")));
                Failure::bad_record("SinkRefusedRecord", message + &place.unwrap_or_default())
                    .with_detail(detail)
            }
            (_, "25006") => self.read_only(),
            (_, "55P03") => Failure::outage("SinkLocked", message).with_fix(
                "if that lasts, look in pg_locks for the session that holds a lock on the table",
            ),
            (_, "57014" | "25P04") => self.timed_out(),
            ("08" | "25" | "40" | "53" | "57" | "58", _) => Failure::outage("SinkUnavailable", message),
            // The server's words would name the user, which may come from a Secret.
            (_, "28P01") => self.unauthorized("refused the password"),
            ("28", _) => self.unauthorized(
                "refused the login: the user does not exist, pg_hba.conf does not let it in, or it needs TLS or a certificate",
            ),
            (_, "42501") => wrong("SinkForbidden", format!("grant that to the user in {field}.auth")),
            ("3D", _) => wrong("SinkNotFound", format!("create the database, or check {field}.url")),
            (_, "428C9") => wrong(
                "TableUnusable",
                "a generated column takes no values: remove its field with `map`".into(),
            ),
            ("0A" | "21" | "22" | "23" | "2B" | "3F" | "42" | "54" | "55", _) => wrong(
                "TableUnusable",
                format!("change the table, or check {field}.table; the server's log has the statement"),
            ),
            // Redshift reports a conflict between two transactions, its error 1023, as an internal error.
            _ => Failure::outage("SinkUnavailable", message)
                .with_detail(detail)
                .with_symptom(Symptom::Error),
        }
    }

    fn unauthorized(&self, what: &str) -> Failure {
        let fix = format!("check {0}.auth and {0}.tls", self.field);
        Failure::misconfiguration("SinkUnauthorized", format!("{} {what}", self.name), fix)
    }

    pub fn read_only(&self) -> Failure {
        Failure::outage("SinkReadOnly", format!("{} is read-only, as a standby is", self.name))
            .with_fix(format!(
                "unless a failover is under way, name the primary in {}.url",
                self.field
            ))
    }
}

/// Whether the table, its schema or the offsets table does not exist.
pub(super) fn is_missing(error: &Error) -> bool {
    error.code().is_some_and(|code| matches!(code.code(), "42P01" | "3F000"))
}

/// Whether another session has made the same change to the table first.
pub(super) fn is_race(error: &Error) -> bool {
    let races = ["23505", "42701", "42710", "42P06", "42P07"];
    error.code().is_some_and(|code| races.contains(&code.code()))
}
