//! HTTP client, TLS, OAuth and the failure classes.

mod auth;
mod backoff;
mod client;
mod failure;
mod hmac_keys;
mod oauth;
mod redaction;
mod request;
mod response;
mod rotation;
mod send_error;
mod service;
mod transport;

pub use backoff::backoff;
pub use client::{HttpClient, TokenVerdict};
pub use failure::{Class, Failure, Symptom};
pub use fastrand::Rng;
pub use hmac_keys::HmacSecrets;
pub use http::{Method, StatusCode, header};
pub use oauth::{Token, TokenSource};
pub use redaction::Redaction;
pub use request::{Body, Request};
pub use response::Response;
pub use rotation::{Rotating, SECRET_MISSING, SecretWatch, read_secret};
pub use service::Service;
pub use transport::tls_config;
pub use url::Url;

#[cfg(test)]
mod tests;
