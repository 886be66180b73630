//! Schema Registry client and cache.
