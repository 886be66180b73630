//! The Kubernetes controller and its webhooks.
