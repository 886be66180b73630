//! Writes a resource's children: only those that it owns, and only when they or their documents have changed.

use std::{collections::BTreeSet, sync::Arc};

use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    core::ObjectMeta,
    runtime::reflector::Store,
};
use serde_json::{Value, json};

use super::Pass;
use crate::{
    cache::{Namespaced, reference},
    names,
    resources::{ConfigMap, Deployment, Owner, is_owned_by},
    status::{Verdict, own_patch},
};

impl<O: Owner> Pass<'_, O> {
    pub async fn config_map(&mut self, name: &str, files: Value) -> Result<(), Verdict> {
        let (store, metadata) = (&self.operator.cache.config_maps, self.parent().child(name));
        let document =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files});
        self.ensure(store, document).await.map(drop)
    }

    pub fn config_maps(&self) -> Vec<Arc<ConfigMap>> {
        self.operator.cache.config_maps.state_filter(|child| self.owns(&child.metadata))
    }

    /// Deletes its ConfigMaps, but for the `kept` ones and those of the revisions that its pods run.
    pub async fn delete_config_maps_but(
        &mut self,
        mut kept: BTreeSet<String>,
    ) -> Result<(), Verdict> {
        let in_use = self.pods.iter().filter_map(|pod| pod.revision());
        kept.extend(in_use.map(|revision| self.parent().config_map(revision)));
        for left_over in self.config_maps() {
            if !kept.contains(&left_over.name_any()) {
                self.delete(&*left_over).await?;
            }
        }
        Ok(())
    }

    pub fn deployment(&self) -> Option<Arc<Deployment>> {
        self.cached(&self.operator.cache.deployments)
    }

    /// Deletes the child of this kind that bears the resource's child name, if there is one.
    pub async fn remove<K: Namespaced>(&mut self, store: &Store<K>) -> Result<(), Verdict> {
        match self.cached(store) {
            Some(child) => self.delete(&*child).await,
            None => Ok(()),
        }
    }

    /// Sets the replicas of the Deployment that an earlier spec left, and nothing else.
    pub(super) async fn scale_only(&self) -> Result<Option<Arc<Deployment>>, Verdict> {
        let replicas = self.owner.replicas();
        match self.deployment() {
            Some(live) if !live.is_kept_empty() && live.spec.replicas != replicas => {
                let scaled = self.patch(&*live, json!({"spec": {"replicas": replicas}})).await?;
                Ok(Some(Arc::new(scaled)))
            }
            other => Ok(other),
        }
    }

    /// Merges `changes` into this very object, and not into one that has taken its name since.
    pub async fn patch<K: Namespaced>(&self, child: &K, mut changes: Value) -> Result<K, Verdict> {
        let (kind, name) = (K::kind(&()), child.name_any());
        changes["metadata"]["uid"] = child.uid().into();
        self.operator.metrics.wrote(&kind);
        let patched = self.api::<K>().patch(&name, &own_patch(), &Patch::Merge(changes)).await;
        patched.map_err(|error| Verdict::api_error(&format!("patch {kind} {name}"), &error))
    }

    /// Applies a document whose metadata is from [`Parent::child`](super::Parent::child).
    pub async fn ensure<K: Namespaced>(
        &mut self,
        store: &Store<K>,
        mut document: Value,
    ) -> Result<Arc<K>, Verdict> {
        let name = document["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let kind = K::kind(&()).into_owned();
        let (key, digest) = ((kind.clone(), name.clone()), names::digest(document.to_string()));
        let applied = self.memory.stamps.get(&key).cloned();
        let is_current = |child: &K| applied == Some(stamp(&digest, child.meta()));
        if let Some(cached) =
            store.get(&reference(self.owner.meta(), &name)).filter(|cached| is_current(cached))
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
        self.memory.stamps.insert(key, stamp(&digest, child.meta()));
        Ok(Arc::new(child))
    }

    async fn delete<K: Namespaced>(&mut self, child: &K) -> Result<(), Verdict> {
        let (kind, name) = (K::kind(&()).into_owned(), child.name_any());
        let params = DeleteParams::background()
            .preconditions(Preconditions { uid: child.uid(), resource_version: None });
        self.operator.metrics.wrote(&kind);
        let deleted = self.api::<K>().delete_opt(&name, &params).await;
        deleted.map_err(|error| Verdict::api_error(&format!("delete {kind} {name}"), &error))?;
        self.memory.stamps.remove(&(kind, name));
        Ok(())
    }

    fn taken(&self, kind: &str, child: &ObjectMeta) -> Verdict {
        let (name, own_kind) = (child.name.as_deref().unwrap_or_default(), O::KIND.name);
        let mut owners = child.owner_references.iter().flatten();
        if owners.any(|owner| owner.kind == own_kind && owner.name == self.owner.name_any()) {
            let message = format!(
                "waiting for Kubernetes to delete the {kind} of an earlier {own_kind} of this name"
            );
            return Verdict::reconciling("RollingOut", message);
        }
        let message = format!(
            "{kind} {name} exists and is not this {own_kind}'s; delete it, or rename the {own_kind}"
        );
        Verdict::failing("NameTaken", message)
    }

    /// The child that bears the resource's child name, if the resource owns it.
    fn cached<K: Namespaced>(&self, store: &Store<K>) -> Option<Arc<K>> {
        let child = store.get(&reference(self.owner.meta(), &self.parent().child_name()));
        child.filter(|child| self.owns(child.meta()))
    }

    fn owns(&self, child: &ObjectMeta) -> bool {
        is_owned_by(child, self.owner.meta())
    }

    pub fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(self.operator.client.clone(), self.parent().namespace())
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
