//! HTTP client, TLS, OAuth and the failure classes.

mod auth;
mod client;
mod failure;
mod oauth;
mod response;
mod rotation;
mod service;
mod transport;

pub use client::HttpClient;
pub use failure::{Class, Failure};
pub use oauth::{Token, TokenSource};
pub use reqwest::{Method, Request, StatusCode, Url, header};
pub use response::Response;
pub use rotation::{Rotating, SECRET_MISSING, SecretWatch, read_secret};
pub use service::Service;

#[cfg(test)]
mod tests;
