//! HTTP client, TLS, OAuth and the failure classes.
