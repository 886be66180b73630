//! Writes a Pipe's children: only those that it owns, and only when they or their documents have changed.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    core::ObjectMeta,
    runtime::reflector::Store,
};
use serde_json::{Value, json};

use crate::{
    Operator,
    cache::{Namespaced, reference},
    names,
    resources::{Deployment, StoredPipe, is_owned_by},
    status::{Verdict, own_patch},
};

#[derive(Default)]
pub struct Applied {
    /// By kind: the digest of the document last applied, and of the version that the child then had.
    stamps: HashMap<String, String>,
}

pub struct Children<'a> {
    pub operator: &'a Operator,
    pub pipe: &'a StoredPipe,
    pub applied: &'a mut Applied,
}

impl Children<'_> {
    pub async fn config_map(&mut self, document: Value) -> Result<(), Verdict> {
        self.ensure(&self.operator.cache.config_maps, document).await.map(drop)
    }

    pub async fn deployment(&mut self, document: Value) -> Result<Arc<Deployment>, Verdict> {
        self.ensure(&self.operator.cache.deployments, document).await
    }

    pub async fn budget(&mut self, document: Option<Value>) -> Result<(), Verdict> {
        let budgets = &self.operator.cache.budgets;
        match (document, self.cached(budgets)) {
            (Some(document), _) => self.ensure(budgets, document).await.map(drop),
            (None, Some(left_over)) => self.delete(&*left_over).await,
            (None, None) => Ok(()),
        }
    }

    pub async fn delete_config_maps_but(&self, kept: BTreeSet<String>) -> Result<(), Verdict> {
        let config_maps = &self.operator.cache.config_maps;
        let owned = config_maps.state_filter(|child| self.owns(&child.metadata));
        for left_over in owned.iter().filter(|child| !kept.contains(&child.name_any())) {
            self.delete(&**left_over).await?;
        }
        Ok(())
    }

    /// Sets the replicas of the Deployment that an earlier spec left, and nothing else.
    pub async fn scale_last_good(&self) -> Result<(), kube::Error> {
        let replicas = self.pipe.replicas();
        let deployment = self.cached(&self.operator.cache.deployments);
        if let Some(deployment) =
            deployment.filter(|found| !found.is_kept_empty() && found.spec.replicas != replicas)
        {
            let patch = Patch::Merge(
                json!({"metadata": {"uid": deployment.uid()}, "spec": {"replicas": replicas}}),
            );
            self.operator.metrics.wrote("Deployment");
            self.api::<Deployment>().patch(&deployment.name_any(), &own_patch(), &patch).await?;
        }
        Ok(())
    }

    async fn ensure<K: Namespaced>(
        &mut self,
        store: &Store<K>,
        mut document: Value,
    ) -> Result<Arc<K>, Verdict> {
        let (kind, name) =
            (K::kind(&()), document["metadata"]["name"].as_str().unwrap_or_default().to_owned());
        let digest = names::digest(document.to_string());
        let is_current =
            |child: &K| self.applied.stamps.get(&*kind) == Some(&stamp(&digest, child.meta()));
        if let Some(cached) =
            store.get(&reference(&self.pipe.metadata, &name)).filter(|cached| is_current(cached))
        {
            return Ok(cached);
        }
        // The cache may lag, and never holds an object that somebody else made.
        let failed = |error| Verdict::api_error(&format!("apply {kind} {name}"), &error);
        let mut params = PatchParams::apply(names::MANAGER);
        match self.api::<K>().get_opt(&name).await.map_err(failed)? {
            Some(live) if !self.owns(live.meta()) => return Err(self.taken(&kind, live.meta())),
            Some(live) if is_current(&live) => return Ok(Arc::new(live)),
            // The uid keeps the force from falling on an object that has replaced this one since.
            Some(live) => (document["metadata"]["uid"], params.force) = (live.uid().into(), true),
            None => {}
        }
        self.operator.metrics.wrote(&kind);
        let child =
            self.api::<K>().patch(&name, &params, &Patch::Apply(document)).await.map_err(failed)?;
        self.applied.stamps.insert(kind.into_owned(), stamp(&digest, child.meta()));
        Ok(Arc::new(child))
    }

    async fn delete<K: Namespaced>(&self, child: &K) -> Result<(), Verdict> {
        let params = DeleteParams::default()
            .preconditions(Preconditions { uid: child.uid(), resource_version: None });
        self.operator.metrics.wrote(&K::kind(&()));
        let deleted = self.api::<K>().delete_opt(&child.name_any(), &params).await;
        deleted.map(drop).map_err(|error| {
            Verdict::api_error(&format!("delete {} {}", K::kind(&()), child.name_any()), &error)
        })
    }

    fn taken(&self, kind: &str, child: &ObjectMeta) -> Verdict {
        let name = child.name.as_deref().unwrap_or_default();
        let mut owners = child.owner_references.iter().flatten();
        if owners.any(|owner| owner.kind == "Pipe" && owner.name == self.pipe.name_any()) {
            let message = format!(
                "waiting for Kubernetes to delete the {kind} of an earlier Pipe of this name"
            );
            return Verdict::reconciling("RollingOut", message);
        }
        Verdict::failing(
            "NameTaken",
            format!("{kind} {name} exists and is not this Pipe's; delete it, or rename the Pipe"),
        )
    }

    /// The child that bears the Pipe's child name, if the Pipe owns it.
    fn cached<K: Namespaced>(&self, store: &Store<K>) -> Option<Arc<K>> {
        let child =
            store.get(&reference(&self.pipe.metadata, &names::child(&self.pipe.name_any())));
        child.filter(|child| self.owns(child.meta()))
    }

    fn owns(&self, child: &ObjectMeta) -> bool {
        is_owned_by(child, &self.pipe.metadata)
    }

    fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(
            self.operator.client.clone(),
            self.pipe.metadata.namespace.as_deref().unwrap_or_default(),
        )
    }
}

/// A generation, where the kind has one, ignores the changes that are only to status.
fn stamp(digest: &str, child: &ObjectMeta) -> String {
    let version = child
        .generation
        .map(|generation| generation.to_string())
        .or(child.resource_version.clone());
    format!("{digest}/{}/{}", child.uid.as_deref().unwrap_or_default(), version.unwrap_or_default())
}
