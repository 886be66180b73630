//! Schema policies: plan, impact on readers, apply and the catalog.
