//! Loads manifests with their positions, fills defaults and validates.
