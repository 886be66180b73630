//! Classifies storage errors, as outages or misconfigurations. None is a record's fault.
//!
//! The library's own words are not passed on: they quote paths, which can hold a field's value.

use std::{error::Error, io};

use object_store::RetryError;
use penstock_net::Failure;

pub(super) fn failure(error: &object_store::Error, url: &str, is_folder: bool) -> Failure {
    if is_folder {
        return disk(cause::<io::Error>(error).map_or(io::ErrorKind::Other, io::Error::kind), url);
    }
    match cause::<RetryError>(error).map(|request| (request.status(), request)) {
        Some((Some(status), request)) => {
            refusal(status.as_u16(), request.body().unwrap_or_default(), url)
        }
        Some((None, request)) if request.to_string().contains("redirect") => refusal(301, "", url),
        _ => {
            let why = match cause::<io::Error>(error) {
                Some(error) if error.to_string().starts_with("failed to lookup address") => {
                    "its name does not resolve".into()
                }
                Some(error) => error.kind().to_string(),
                None => "no whole reply".into(),
            };
            Failure::outage("SinkUnreachable", format!("cannot reach the storage of {url}: {why}"))
                .with_fix("if that lasts, check parquet.endpoint and parquet.region")
        }
    }
}

fn refusal(status: u16, body: &str, url: &str) -> Failure {
    let message = format!("the storage of {url} answered {status}");
    let (reason, fix) = match status {
        507 => return Failure::outage("StorageFull", message).with_fix("free some space"),
        // A copy that fails after it has begun is a 200 with an error inside.
        200 | 408 | 409 | 425 | 429 | 500.. => return Failure::outage("SinkUnavailable", message),
        400 if body.contains("RequestTimeout") => {
            return Failure::outage("SinkUnavailable", message);
        }
        401 | 403 => (
            "SinkForbidden",
            "check the AWS credentials, and let them list, get, put and delete under parquet.url",
        ),
        404 => ("SinkNotFound", "create the bucket, or correct parquet.url"),
        _ => ("SinkUnexpectedReply", "check parquet.region, parquet.endpoint and parquet.url"),
    };
    Failure::misconfiguration(reason, message, fix)
}

pub(super) fn disk(kind: io::ErrorKind, url: &str) -> Failure {
    use io::ErrorKind::*;
    let message = format!("cannot write to {url}: {kind}");
    match kind {
        StorageFull | QuotaExceeded => {
            Failure::outage("StorageFull", message).with_fix("free some space")
        }
        PermissionDenied | ReadOnlyFilesystem | NotADirectory | AlreadyExists | NotFound
        | CrossesDevices => Failure::misconfiguration(
            "FolderUnusable",
            message,
            "mount a writable folder at parquet.url",
        ),
        _ => Failure::outage("SinkUnavailable", message),
    }
}

fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    std::iter::successors(Some(error), |error| (*error).source())
        .find_map(|error| error.downcast_ref())
}
