{{- define "penstock.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 10
{{- with .root.Values.namespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
# Each replica adds its own certificate to caBundle.
clientConfig:
  service: {name: {{ include "penstock.name" .root }}, namespace: {{ .root.Release.Namespace | quote }}, path: {{ .path }}}
{{- end }}
{{- if .Values.webhooks.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "penstock.selector" . | nindent 4 }}
  ports:
    - {name: webhooks, port: 443, targetPort: webhooks}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "penstock.clusterMetadata" . | nindent 2 }}
webhooks:
  {{- range $resource := list "pipes" "pipepools" "ingests" "schemapolicies" }}
  - name: {{ $resource }}.penstock.dev
    {{- include "penstock.webhook" (dict "root" $ "path" (print "/" $resource)) | nindent 4 }}
    failurePolicy: {{ $.Values.webhooks.validationFailurePolicy }}
    rules:
      - {apiGroups: [penstock.dev], apiVersions: [v1alpha1], resources: [{{ $resource }}], operations: [CREATE, UPDATE]}
    # Suspending by annotation, or removing a finalizer, must work whatever the state of the spec or the operator.
    matchConditions:
      - {name: spec-changes, expression: "oldObject == null || object.spec != oldObject.spec"}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "penstock.clusterMetadata" . | nindent 2 }}
webhooks:
  - name: inject.penstock.dev
    {{- include "penstock.webhook" (dict "root" . "path" "/pods") | nindent 4 }}
    # A pod that started without its sidecar would look healthy and receive nothing.
    failurePolicy: Fail
    objectSelector:
      matchExpressions:
        - {key: penstock.dev/inject, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "penstock.clusterName" . }}-webhooks
  labels:
    {{- include "penstock.labels" . | nindent 4 }}
rules:
  # To publish its certificates, in its own two configurations only.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [{{ include "penstock.clusterName" . }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "penstock.clusterName" . }}-webhooks
  labels:
    {{- include "penstock.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "penstock.clusterName" . }}-webhooks}
{{ include "penstock.subjects" . }}
{{- end }}
