apiVersion: v2
name: penstock
description: Sends Kafka topics anywhere as JSON, and stops a schema change before it breaks a reader
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecar containers and CRD validation rules.
kubeVersion: ">=1.29.0-0"
keywords: [kafka, schema-registry, operator]
