{{- $clusterName := include "penstock.clusterName" . }}
{{- /* What the operator may do where it serves Pipes: in each listed namespace, or else everywhere. */}}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "penstock.clusterMetadata" $ | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
rules:
  - {apiGroups: [penstock.dev], resources: [pipes, pipepools, ingests, schemapolicies], verbs: [get, list, watch]}
  - {apiGroups: [penstock.dev], resources: [pipes/status, pipepools/status, ingests/status, schemapolicies/status], verbs: [patch]}
  # The children of a Pipe, pool or Ingest. Kubernetes deletes them with it; the operator deletes those that an edit leaves over.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch]}
  # To find the sidecars, and to say why one does not start.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # A pool's pods: an annotation has the kubelet update their files at once, and a condition makes a new one ready.
  - {apiGroups: [""], resources: [pods, pods/status], verbs: [patch]}
  # One at a time, by name: to see that a Pipe's Secrets exist, and for a policy's registry credentials.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "penstock.clusterMetadata" $ | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $clusterName }}}
{{ include "penstock.subjects" $ }}
{{- end }}
---
# Leader election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "penstock.name" . }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "penstock.name" . }}}
{{ include "penstock.subjects" . }}
---
# Whoever may create pods in a namespace by the built-in roles may create Pipes there. Nobody else writes status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}-edit
  labels:
    {{- include "penstock.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [penstock.dev], resources: [pipes, pipepools, ingests, schemapolicies], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [penstock.dev], resources: [pipes/scale, pipepools/scale, ingests/scale], verbs: [update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}-view
  labels:
    {{- include "penstock.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [penstock.dev], resources: [pipes, pipes/scale, pipepools, pipepools/scale, ingests, ingests/scale, schemapolicies], verbs: [get, list, watch]}
