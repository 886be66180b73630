//! Schema policies: the plan and its impact on readers, apply, dump and the catalog.
//!
//! A [`Project`] is what is declared, and a [`History`] what is known of earlier versions. [`plan`] is a plain
//! function of the two, which the command line and the operator share; [`Plan::ask`] and [`Plan::apply`] then
//! talk to a registry.

mod apply;
mod catalog;
mod dump;
mod fields;
mod history;
mod ingests;
mod init;
mod paths;
mod plan;
mod project;
mod properties;
mod readers;
mod reading;
mod reconcile;
mod render;
mod report;
mod resolve;
mod schema_file;

pub use catalog::{Catalog, Site};
pub use dump::PolicyHeader;
pub use history::History;
pub use init::{Init, NewPolicy};
pub use plan::{DeleteScope, Finding, Options, Plan, plan};
pub use project::{Project, topic_of, topics_of};
pub use properties::{Properties, same_registry};
pub use readers::{PipeReader, follows, writes};
pub use reconcile::{Outcome, Readers, Reason, reconcile, review};
pub use render::render;
pub use report::Format;
pub use schema_file::{parse_file, parse_new_file};
