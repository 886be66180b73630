//! Judges an Ingest as the cluster would run it, and builds its children.

use std::sync::Arc;

use penstock_crds::{API_VERSION, Ingest, IngestSpec, PodSettings};
use penstock_manifest::{Connections, DEFAULT_CONNECTION, Environment, Problems, validate_ingest};
use serde_json::{Value, json};

use crate::{
    Operator, PodDefaults, names,
    resources::StoredIngest,
    secrets::Keys,
    workload::{CONFIG_FOLDER, Parent, Process, Usual, Volume, Workload, check_pod, for_template},
};

const INGEST_FILE: &str = "ingest.json";
const HTTP_PORT: u16 = 8080;
const TCP_PORT: u16 = 8090;
/// Nodes go on sending new connections to a pod until they hear that it is leaving.
const LEAVING_SECONDS: u32 = 5;

pub struct Plan {
    /// What the pods read: no `replicas` or `pod`.
    spec: IngestSpec,
    pub pod: PodSettings,
    /// Only the connection that the Ingest names, since its namespace can read it.
    connections: Value,
    /// Changes exactly when the pods must start anew.
    pub revision: String,
    pub mounted: Keys,
}

/// On a thread of its own, since compiling many rules would hold up the others.
pub async fn plan(operator: &Arc<Operator>, stored: &StoredIngest) -> Result<Plan, String> {
    let (operator, ingest) = (operator.clone(), stored.parsed()?);
    let judged =
        tokio::task::spawn_blocking(move || Plan::new(&ingest, &operator.settings.connections));
    judged
        .await
        .map_err(|_| "validation failed unexpectedly")?
        .map_err(|problems| problems.to_string())
}

impl Plan {
    fn new(ingest: &Ingest, connections: &Connections) -> Result<Self, Problems> {
        let pod = ingest.spec.pod.clone().unwrap_or_default();
        let environment = Environment { connections: connections.clone(), ..Default::default() };
        let mut problems = check_pod(&pod);
        let validated = problems.absorb(validate_ingest(ingest, &environment));
        let validated = problems.finish(validated)?;
        let for_pods = |spec: &IngestSpec| IngestSpec { replicas: None, pod: None, ..spec.clone() };
        let (spec, resolved) = (for_pods(&ingest.spec), for_pods(&validated.spec));
        let named = connections
            .named
            .get_key_value(spec.connection.as_deref().unwrap_or(DEFAULT_CONNECTION));
        Ok(Self {
            revision: names::digest(json!([resolved, for_template(&pod)]).to_string()),
            mounted: Keys::of(&resolved),
            connections: json!({"connections": named.map_or(json!({}), |(name, it)| json!({name: it}))}),
            spec,
            pod,
        })
    }

    pub fn files(&self, parent: Parent) -> Value {
        let ingest = json!({
            "apiVersion": API_VERSION,
            "kind": "Ingest",
            "metadata": {"name": parent.name(), "namespace": parent.namespace()},
            "spec": self.spec,
        });
        json!({
            INGEST_FILE: format!("{ingest:#}\n"),
            names::CONNECTIONS_FILE: format!("{:#}\n", self.connections),
        })
    }

    /// Each public port's name, which is also that of its flag, with its number in the pod and in the Service.
    fn ports(&self) -> impl Iterator<Item = (&'static str, u16, u16)> {
        let http = ("http", HTTP_PORT, if self.spec.tls.is_some() { 443 } else { 80 });
        [http].into_iter().chain(self.spec.tcp.as_ref().map(|_| ("tcp", TCP_PORT, TCP_PORT)))
    }

    /// It has no port for status.
    pub fn service(&self, parent: Parent) -> Value {
        let ports = self.ports().map(|(name, _, port)| {
            // A service mesh would otherwise take TLS on a port named `http` for plain HTTP.
            let protocol = if port == 443 { "https" } else { name };
            json!({"name": name, "port": port, "targetPort": format!("ingest-{name}"), "appProtocol": protocol})
        });
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": parent.child(parent.name()),
            "spec": {"selector": parent.labels(), "ports": ports.collect::<Value>()},
        })
    }

    pub fn workload(
        &self,
        parent: Parent,
        chart: &PodDefaults,
        environment: String,
    ) -> Workload<'_> {
        let mut arguments = vec![
            format!("{CONFIG_FOLDER}/{INGEST_FILE}"),
            format!("--connections={CONFIG_FOLDER}/{}", names::CONNECTIONS_FILE),
        ];
        arguments
            .extend(self.ports().map(|(name, port, _)| format!("--ingest-{name}=0.0.0.0:{port}")));
        let process = Process {
            arguments,
            revision: self.revision.clone(),
            environment,
            volumes: Volume::of_keys(&self.mounted).into_iter().collect(),
            usual: Usual::for_budget(self.spec.memory_budget(), &chart.resources),
            readiness: "/readyz/kafka",
        };
        let mut template = parent.template(process, &self.pod, chart);
        let container = &mut template["spec"]["containers"][0];
        container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": LEAVING_SECONDS}}});
        if let Value::Array(ports) = &mut container["ports"] {
            ports.extend(self.ports().map(
                |(name, port, _)| json!({"name": format!("ingest-{name}"), "containerPort": port}),
            ));
        }
        Workload {
            settings: &self.pod,
            template,
            spec: json!([self.spec, for_template(&self.pod)]),
            is_urgent: false,
            kept_empty: None,
        }
    }
}
