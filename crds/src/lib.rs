//! The Pipe and SchemaPolicy resources, and the CRDs generated from them.
