//! HTTP client, TLS, OAuth and the failure classes.

mod auth;
mod backoff;
mod client;
mod failure;
mod oauth;
mod response;
mod rotation;
mod service;
mod transport;

pub use backoff::backoff;
pub use client::HttpClient;
pub use failure::{Class, Failure, Symptom};
pub use fastrand::Rng;
pub use oauth::{Token, TokenSource};
pub use reqwest::{Method, Request, StatusCode, Url, header};
pub use response::Response;
pub use rotation::{Rotating, SECRET_MISSING, SecretWatch, read_secret};
pub use service::Service;

#[cfg(test)]
mod tests;
