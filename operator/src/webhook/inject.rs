//! Adds a Pipe's sidecar to a pod that asks for it.
//!
//! The container is copied from the Pipe's Deployment, so a pod gets the last version that was fit to run.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
};
use serde_json::{Value, json};

use super::{Admitted, Decision};
use crate::{
    Operator,
    names::{self, CONTAINER, VOLUME_PREFIX},
    resources::{StoredPipe, is_owned_by},
    workload::{USER, listen_argument},
};

/// How long a pod waits for a Pipe that was applied along with it.
const PIPE_TIMEOUT: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(250);
const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub async fn admit(operator: Arc<Operator>, pod: Value) -> Decision {
    let Some(name) = pod["metadata"]["labels"][names::INJECT].as_str() else {
        return Ok(Admitted::default());
    };
    if list(&pod["spec"]["initContainers"]).any(|container| container["name"] == CONTAINER) {
        return Ok(Admitted::default());
    }
    let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
    let pipe = observed_pipe(Api::namespaced(operator.client.clone(), namespace), name).await?;
    if let Some(pool) = pipe.spec.get().ok().and_then(|spec| spec.pool.as_ref()) {
        return Err(format!("Pipe {name} runs in PipePool {pool}, so it cannot be injected"));
    }
    if pipe.is_suspended() || pipe.waits_for_group() {
        let state = if pipe.is_suspended() { "is suspended" } else { "waits for its group" };
        let mut marked = pod.clone();
        // Status can then ask for its restart once the Pipe is resumed.
        mark(&mut marked, name);
        return Ok(Admitted {
            warnings: vec![format!("Pipe {name} {state}, so this pod gets no sidecar")],
            changed: Some(marked),
        });
    }
    let api = Api::<DynamicObject>::namespaced_with(
        operator.client.clone(),
        namespace,
        &ApiResource::erase::<Deployment>(&()),
    );
    let deployment = api
        .get_opt(&names::PIPES.child(name))
        .await
        .map_err(|error| format!("could not read Pipe {name}'s Deployment: {error}"))?;
    let deployment = deployment
        .filter(|deployment| is_owned_by(&deployment.metadata, &pipe.metadata))
        .ok_or_else(|| {
            format!("Pipe {name} is not fit to run yet; `kubectl get pipe {name} -o wide` says why")
        })?;
    Ok(Admitted {
        changed: Some(with_sidecar(pod.clone(), name, &deployment.data["spec"]["template"])?),
        ..Default::default()
    })
}

/// The Pipe, once the leader has acted on its newest spec or the time is up. This replica's cache may be behind.
async fn observed_pipe(pipes: Api<StoredPipe>, name: &str) -> Result<StoredPipe, String> {
    let deadline = tokio::time::Instant::now() + PIPE_TIMEOUT;
    loop {
        let pipe = pipes.get_opt(name).await;
        let is_late = tokio::time::Instant::now() > deadline;
        match pipe.map_err(|error| format!("could not read Pipe {name}: {error}"))? {
            Some(pipe)
                if is_late || pipe.status.observed_generation == pipe.metadata.generation =>
            {
                return Ok(pipe);
            }
            None if is_late => {
                return Err(format!(
                    "the label {} names Pipe {name}, which this namespace lacks",
                    names::INJECT
                ));
            }
            _ => tokio::time::sleep(LOOK_AGAIN).await,
        }
    }
}

fn with_sidecar(mut pod: Value, pipe: &str, template: &Value) -> Result<Value, String> {
    let port = match pod["metadata"]["annotations"][names::PORT].as_str() {
        Some(text) => text
            .parse()
            .ok()
            .filter(|port| *port > 0)
            .ok_or(format!("the annotation {} must be a port number", names::PORT))?,
        None => names::DEFAULT_PORT,
    };
    if list(&pod["spec"]["containers"])
        .flat_map(|each| list(&each["ports"]))
        .any(|taken| taken["containerPort"] == port)
    {
        return Err(format!(
            "the sidecar listens on port {port}, and so does the application; set the annotation {} to another",
            names::PORT
        ));
    }
    let mut sidecar = list(&template["spec"]["containers"])
        .find(|container| container["name"] == CONTAINER)
        .cloned()
        .ok_or_else(|| format!("Pipe {pipe}'s Deployment has no container {CONTAINER}"))?;
    sidecar["restartPolicy"] = "Always".into();
    // It would gate the application's own readiness.
    sidecar["readinessProbe"].take();
    sidecar["ports"][0]["containerPort"] = port.into();
    sidecar["livenessProbe"]["httpGet"]["port"] = port.into();
    let usual = listen_argument(names::DEFAULT_PORT);
    let arguments = list(&sidecar["args"]).filter(|argument| **argument != usual).cloned();
    sidecar["args"] =
        arguments.chain([listen_argument(port).into(), "--sink-stops-first".into()]).collect();
    if pod["spec"]["securityContext"]["runAsUser"] == 0 {
        sidecar["securityContext"]["runAsUser"] = USER.into();
    }
    // Kubernetes mounts the pod's token into every container that has nothing at this path.
    let blank = format!("{VOLUME_PREFIX}no-token");
    append(
        &mut sidecar["volumeMounts"],
        json!({"name": blank, "mountPath": TOKEN_FOLDER, "readOnly": true}),
    );
    append(&mut pod["spec"]["volumes"], json!({"name": blank, "emptyDir": {}}));
    for field in ["volumes", "imagePullSecrets"] {
        for item in list(&template["spec"][field]) {
            append(&mut pod["spec"][field], item.clone());
        }
    }
    // Last, so that it takes no partitions while the application's own init containers run.
    append(&mut pod["spec"]["initContainers"], sidecar);
    mark(&mut pod, pipe);
    let annotations = &mut pod["metadata"]["annotations"];
    annotations[names::PORT] = port.to_string().into();
    for name in [names::REVISION, names::IMAGE] {
        if let Some(value) = template["metadata"]["annotations"].get(name) {
            annotations[name] = value.clone();
        }
    }
    Ok(pod)
}

fn mark(pod: &mut Value, pipe: &str) {
    pod["metadata"]["labels"][names::PIPE] = names::short_name(pipe).into();
    pod["metadata"]["annotations"][names::PIPE] = pipe.into();
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn append(items: &mut Value, item: Value) {
    match items {
        Value::Array(items) if items.contains(&item) => {}
        Value::Array(items) => items.push(item),
        absent => *absent = json!([item]),
    }
}
