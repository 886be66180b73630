//! Classifies storage errors, as outages or misconfigurations. None is a record's fault.
//!
//! The library's own words are not passed on: they quote paths, which can hold a field's value.

use std::{error::Error, io};

use object_store::RetryError;
use penstock_crds::{LakeSettings, StoreKind};
use penstock_net::{Failure, Service};

use super::transport::UnfinishedCopy;

/// The upload is made again with a checksum, so this is reported only if that is refused too.
pub(super) const CHECKSUM_REQUIRED: &str = "ChecksumRequired";

/// What messages say of the store.
pub(super) struct Wording {
    pub kind: StoreKind,
    pub service: Service,
    url: String,
    /// The sink's field in the manifest.
    block: &'static str,
}

impl Wording {
    pub fn new(sink: &str, settings: LakeSettings<'_>) -> Option<Self> {
        Some(Self {
            kind: settings.store()?,
            service: Service::sink(sink, settings.field).with_url_field("endpoint"),
            url: settings.url.to_owned(),
            block: settings.field,
        })
    }

    pub fn failure(&self, error: &object_store::Error) -> Failure {
        let url = &self.url;
        if self.kind == StoreKind::Folder {
            return self
                .disk(cause::<io::Error>(error).map_or(io::ErrorKind::Other, io::Error::kind));
        }
        if let Some(failure) = self.service.tls_failure_in(error) {
            return failure;
        }
        if cause::<UnfinishedCopy>(error).is_some() {
            return Failure::outage(
                "SinkUnavailable",
                format!("the storage of {url} has not finished a copy"),
            );
        }
        let request = cause::<RetryError>(error);
        let status = request.and_then(RetryError::status).map(|status| status.as_u16());
        match status.or_else(|| status_in_batch(&error.to_string())) {
            Some(status) => {
                self.refusal(status, request.and_then(RetryError::body).unwrap_or_default())
            }
            None if request.is_some_and(|it| it.to_string().contains("redirect")) => {
                self.refusal(301, "")
            }
            None => {
                let message =
                    format!("cannot reach the storage of {url}: {}", why_unreachable(error));
                Failure::outage("SinkUnreachable", message)
                    .with_fix(format!("if that lasts, check {}", self.address_settings()))
            }
        }
    }

    fn address_settings(&self) -> String {
        let block = self.block;
        match self.kind {
            StoreKind::S3 => format!("{block}.endpoint and {block}.region"),
            StoreKind::Azure => format!("{block}.endpoint and {block}.account"),
            StoreKind::Google | StoreKind::Folder => format!("{block}.endpoint"),
        }
    }

    fn refusal(&self, status: u16, body: &str) -> Failure {
        let (message, block) =
            (format!("the storage of {} answered {status}", self.url), self.block);
        let body = body.to_ascii_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| body.contains(word));
        let (reason, fix) = match status {
            507 => return Failure::outage("StorageFull", message).with_fix("free some space"),
            // A copy that fails after it has begun is a 200 with an error inside.
            200 | 408 | 409 | 425 | 429 | 500.. => return Failure::outage("SinkUnavailable", message),
            400 if says(&["requesttimeout", "throttlingexception"]) => {
                return Failure::outage("SinkUnavailable", message);
            }
            _ if self.kind == StoreKind::S3 && says(&["<code>kms", "kms:"]) => (
                "SinkKeyUnusable",
                format!("check {block}.kmsKey or the bucket's key, and allow kms:GenerateDataKey and kms:Decrypt on it"),
            ),
            400 if self.kind == StoreKind::S3 && says(&["content-md5", "x-amz-checksum"]) => (
                CHECKSUM_REQUIRED,
                "it takes no SHA-256 checksum in place of Content-MD5: upgrade it, or use a bucket without Object Lock".into(),
            ),
            401 | 403 => (
                "SinkForbidden",
                format!("check the {} credentials, and let them list, get, put and delete under {block}.url", self.cloud()),
            ),
            404 => {
                let bucket = if self.kind == StoreKind::Azure { "container" } else { "bucket" };
                ("SinkNotFound", format!("create the {bucket}, or correct {block}.url"))
            }
            _ => ("SinkUnexpectedReply", format!("check {block}.url, {}", self.address_settings())),
        };
        Failure::misconfiguration(reason, message, fix)
    }

    pub fn disk(&self, kind: io::ErrorKind) -> Failure {
        use io::ErrorKind::*;
        let message = format!("cannot write to {}: {kind}", self.url);
        match kind {
            StorageFull | QuotaExceeded => {
                Failure::outage("StorageFull", message).with_fix("free some space")
            }
            PermissionDenied | ReadOnlyFilesystem | NotADirectory | AlreadyExists | NotFound
            | CrossesDevices => Failure::misconfiguration(
                "FolderUnusable",
                message,
                format!("mount a writable folder at {}.url", self.block),
            ),
            _ => Failure::outage("SinkUnavailable", message),
        }
    }

    pub fn endless_listing(&self) -> Failure {
        let message = format!("the storage of {} gives a listing that does not end", self.url);
        let fix =
            format!("check {}.endpoint, and that nothing else writes under _staging", self.block);
        Failure::misconfiguration("SinkUnexpectedReply", message, fix)
    }

    pub fn no_account(&self) -> Failure {
        let message = format!("{} is in no known storage account", self.url);
        Failure::misconfiguration("InvalidSink", message, format!("set {}.account", self.block))
    }

    pub fn no_client(&self) -> Failure {
        let message = format!("no client can be made for {}", self.url);
        let fix =
            format!("check {}, and that the system has CA certificates", self.address_settings());
        Failure::misconfiguration("InvalidSink", message, fix)
    }

    pub fn unusable_credentials(&self) -> Failure {
        let message = format!("the {} credentials in the environment cannot be used", self.cloud());
        Failure::misconfiguration("CloudCredentialsMissing", message, self.how_to_sign_in())
    }

    /// The issuer's words are left out, since they can quote what was sent.
    pub fn no_token(&self, error: &object_store::Error) -> Failure {
        let (request, cloud) = (cause::<RetryError>(error), self.cloud());
        let what = match request.map(|request| request.status().map(|status| status.as_u16())) {
            None => return self.unusable_credentials(),
            Some(None) => format!("cannot be reached: {}", why_unreachable(error)),
            Some(Some(status @ (408 | 429 | 500..))) => format!("answered {status}"),
            Some(Some(status)) => {
                let message = format!("the source of {cloud} credentials answered {status}");
                return Failure::misconfiguration(
                    "CloudCredentialsMissing",
                    message,
                    self.how_to_sign_in(),
                );
            }
        };
        Failure::outage(
            "CloudCredentialsUnavailable",
            format!("the source of {cloud} credentials {what}"),
        )
        .with_fix(format!("if that lasts, {}", self.how_to_sign_in()))
    }

    fn cloud(&self) -> &'static str {
        match self.kind {
            StoreKind::Google => "Google",
            StoreKind::Azure => "Azure",
            StoreKind::S3 | StoreKind::Folder => "AWS",
        }
    }

    fn how_to_sign_in(&self) -> String {
        let key = match self.kind {
            StoreKind::Azure => "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
            _ => "GOOGLE_SERVICE_ACCOUNT_KEY",
        };
        format!("give pod.serviceAccountName a workload identity, or check {key}")
    }
}

pub(super) fn is_pending_copy(error: &object_store::Error) -> bool {
    cause::<UnfinishedCopy>(error).is_some_and(|copy| copy.is_pending)
}

/// Azure deletes in batches, and the library gives the status of one deletion only in words.
fn status_in_batch(error: &str) -> Option<u16> {
    error.rsplit_once("(code: ")?.1.split_once(')')?.0.parse().ok()
}

fn why_unreachable(error: &object_store::Error) -> String {
    match cause::<io::Error>(error) {
        Some(error) if error.to_string().starts_with("failed to lookup address") => {
            "its name does not resolve".into()
        }
        Some(error) => error.kind().to_string(),
        None => "no whole reply".into(),
    }
}

fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    std::iter::successors(Some(error), |error| (*error).source())
        .find_map(|error| error.downcast_ref())
}
