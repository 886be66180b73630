//! The CRDs: the derived schemas, plus the rules of shape that the API server checks by itself.

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use crate::{Ingest, MAX_INGEST_TOPICS, MAX_SINKS, Pipe, PipePool, SchemaPolicy};

/// Fields whose types are Kubernetes' own, and are documented there.
pub const BORROWED: [&str; 4] =
    ["affinity", "tolerations", "topologySpreadConstraints", "conditions"];

const QUANTITY: &str = r"^[0-9]+(\.[0-9]+)?([mkMGT]|[KMGT]i)?$";
const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

pub fn all() -> Vec<Value> {
    vec![pipe(), pool(), ingest(), policy()]
}

fn policy() -> Value {
    let mut definition = Definition::of::<SchemaPolicy>();
    definition.columns(&[
        ("Ready", "string", &ready("status"), 0),
        ("Reason", "string", &ready("reason"), 0),
        ("Owner", "string", ".spec.owner.team", 0),
        ("Age", "date", ".metadata.creationTimestamp", 0),
        ("Message", "string", &ready("message"), 1),
    ]);
    definition.keyed_by("spec.subjects", "name");
    definition.0
}

fn pipe() -> Value {
    let mut definition = Definition::of::<Pipe>();
    definition.columns(&[
        ("Ready", "string", &ready("status"), 0),
        ("Reason", "string", &ready("reason"), 0),
        ("Pods", "integer", ".status.replicas", 0),
        ("Lag", "integer", ".status.lag", 0),
        ("Rate", "integer", ".status.rate", 0),
        ("Age", "date", ".metadata.creationTimestamp", 0),
        ("Message", "string", &ready("message"), 1),
    ]);
    definition.with_pods();
    definition.extend("spec.pool", json!({"pattern": OBJECT_NAME, "maxLength": 253}));
    // `kubectl scale` and autoscalers pass no webhook.
    let rule = "!has(self.pool) || self.replicas == 1";
    let message =
        "a Pipe in a pool has no replicas of its own: leave them at 1, and scale the PipePool";
    definition
        .extend("spec", json!({"x-kubernetes-validations": [{"rule": rule, "message": message}]}));
    definition.extend("spec.source.topics", json!({"minItems": 1}));
    definition.extend("spec.sinks", json!({"minItems": 1, "maxItems": MAX_SINKS}));
    definition.keyed_by("spec.sinks", "name");
    definition.one_of("spec.sinks[]", &crate::Sink::DESTINATIONS);
    definition.one_of("spec.sinks[].http", &["url", "urlFrom"]);
    for step in ["spec.map[]", "spec.sinks[].map[]"] {
        definition.one_of(step, &["set", "remove", "rename", "keep", "replace", "flatten"]);
    }
    definition.keyed_by("spec.quality", "name");
    definition.one_of("spec.quality[]", &["expect", "jsonSchema"]);
    definition.keyed_by("spec.requests", "id");
    definition.one_of("spec.requests[]", &["skip", "replay", "redrive"]);
    // The API server refuses a rule whose cost it cannot bound.
    for list in ["spec.map", "spec.sinks[].map", "spec.quality", "spec.requests"] {
        definition.extend(list, json!({"maxItems": 256}));
    }
    definition.0
}

fn pool() -> Value {
    let mut definition = Definition::of::<PipePool>();
    definition.columns(&[
        ("Ready", "string", &ready("status"), 0),
        ("Reason", "string", &ready("reason"), 0),
        ("Pods", "integer", ".status.replicas", 0),
        ("Pipes", "integer", ".status.pipes", 0),
        ("Pipes-Ready", "integer", ".status.readyPipes", 0),
        ("Age", "date", ".metadata.creationTimestamp", 0),
        ("Message", "string", &ready("message"), 1),
    ]);
    definition.with_pods();
    definition.0
}

fn ingest() -> Value {
    let mut definition = Definition::of::<Ingest>();
    definition.columns(&[
        ("Ready", "string", &ready("status"), 0),
        ("Reason", "string", &ready("reason"), 0),
        ("Pods", "integer", ".status.replicas", 0),
        ("Rate", "integer", ".status.rate", 0),
        ("Refused", "string", ".status.refused", 0),
        ("Age", "date", ".metadata.creationTimestamp", 0),
        ("Message", "string", &ready("message"), 1),
    ]);
    definition.with_pods();
    definition.extend("spec.topics", json!({"minItems": 1, "maxItems": MAX_INGEST_TOPICS}));
    definition.keyed_by("spec.topics", "name");
    definition.0
}

fn ready(field: &str) -> String {
    format!(r#".status.conditions[?(@.type=="Ready")].{field}"#)
}

struct Definition(Value);

impl Definition {
    fn of<K: CustomResourceExt>() -> Self {
        let mut definition = Self(serde_json::to_value(K::crd()).unwrap());
        definition.0["spec"]["names"]["categories"] = json!(["penstock"]);
        visit(definition.field(""), &mut |node| {
            // An explicit null is then dropped, where it would satisfy `has()`.
            node.shift_remove("nullable");
            // The API server warns of formats that it does not know, such as `uint32`.
            if node
                .get("format")
                .and_then(Value::as_str)
                .is_some_and(|format| format.starts_with("uint"))
            {
                node.shift_remove("format");
            }
            for name in BORROWED {
                if let Some(borrowed) =
                    node.get_mut("properties").and_then(|fields| fields.get_mut(name))
                {
                    keep_only_own_description(borrowed);
                }
            }
        });
        // Without this, Flux takes a resource that the operator has not yet seen for a healthy one.
        definition.extend("status", json!({"default": {"observedGeneration": -1}}));
        definition.keyed_by("status.conditions", "type");
        definition
    }

    /// For a resource with `replicas` and `pod`: the scale subresource, and the shape of its pods' settings.
    fn with_pods(&mut self) {
        self.version()["subresources"]["scale"] = json!({
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
            "labelSelectorPath": ".status.selector",
        });
        // The scale subresource cannot be read while the field is unset.
        self.extend("spec.replicas", json!({"default": 1, "minimum": 0}));
        self.extend("spec.pod.env", json!({"maxItems": 256}));
        self.keyed_by("spec.pod.env", "name");
        self.one_of("spec.pod.env[]", &["value", "valueFrom"]);
        self.one_of("spec.pod.disruptionBudget", &["minAvailable", "maxUnavailable"]);
        self.extend("spec.pod.volumeClaims", json!({"x-kubernetes-list-type": "set"}));
        for name in ["serviceAccountName", "priorityClassName", "volumeClaims[]"] {
            self.extend(
                &format!("spec.pod.{name}"),
                json!({"pattern": OBJECT_NAME, "maxLength": 253}),
            );
        }
        for amount in ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"] {
            self.extend(&format!("spec.pod.resources.{amount}"), json!({"pattern": QUANTITY}));
        }
    }

    fn version(&mut self) -> &mut Value {
        &mut self.0["spec"]["versions"][0]
    }

    /// The schema at a path such as `spec.sinks[].name`.
    fn field(&mut self, path: &str) -> &mut Value {
        let steps = path
            .split_terminator('.')
            .map(|step| format!("/properties/{}", step.replace("[]", "/items")));
        let pointer = format!("/schema/openAPIV3Schema{}", steps.collect::<String>());
        self.version().pointer_mut(&pointer).unwrap_or_else(|| panic!("there is no field {path}"))
    }

    fn extend(&mut self, path: &str, keywords: Value) {
        self.field(path).as_object_mut().unwrap().extend(keywords.as_object().unwrap().clone());
    }

    /// Refuses a repeated key, and lets server-side apply merge the list by it.
    fn keyed_by(&mut self, path: &str, key: &str) {
        self.extend(
            path,
            json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}),
        );
    }

    fn one_of(&mut self, path: &str, fields: &[&str]) {
        let tests: Vec<_> = fields.iter().map(|field| format!("has(self.{field})")).collect();
        let rule = format!("[{}].exists_one(isSet, isSet)", tests.join(", "));
        let message = format!("set exactly one of {}", fields.join(", "));
        self.extend(
            path,
            json!({"x-kubernetes-validations": [{"rule": rule, "message": message}]}),
        );
    }

    /// A column of priority 1 shows only with `-o wide`.
    fn columns(&mut self, columns: &[(&str, &str, &str, u8)]) {
        self.version()["additionalPrinterColumns"] = columns
            .iter()
            .map(|(name, kind, path, priority)| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority}))
            .collect();
    }
}

fn keep_only_own_description(schema: &mut Value) {
    let own = schema["description"].clone();
    visit(schema, &mut |node| drop(node.shift_remove("description")));
    schema["description"] = own;
}

/// Calls `each` on a schema and on every schema inside it.
pub fn visit(schema: &mut Value, each: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    each(node);
    for (keyword, inner) in node {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| visit(field, each))
            }
            ("items" | "additionalProperties", inner) => visit(inner, each),
            _ => {}
        }
    }
}
