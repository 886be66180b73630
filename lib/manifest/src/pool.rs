//! Judges a PipePool offline.

use penstock_crds::PipePool;

use crate::{Problems, checks, namespace_of, pipe::check_size};

pub fn check_pool(pool: &PipePool) -> Result<(), Problems> {
    let mut problems = Problems::new();
    let name = pool.metadata.name.as_deref().unwrap_or_default();
    problems.check("metadata.name", checks::object_name(name));
    problems.check("metadata.namespace", checks::namespace(namespace_of(&pool.metadata)));
    check_size(pool.spec.replicas, pool.spec.memory_budget, &mut problems);
    problems.into_result(())
}
