{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "penstock.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # The API server is no pod, so no selector can name it.
    - ports: [{port: webhooks}]
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- range .Values.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "penstock.clusterMetadata" $ | nindent 2 }}
  namespace: {{ . | quote }}
spec:
  # Not the pods with an injected sidecar: this would cut their applications off.
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: penstock}
  policyTypes: [Ingress]
  ingress:
    # Only an Ingest's pods have these ports.
    - ports: [{port: ingest-http}, {port: ingest-tcp}]
    - ports: [{port: penstock}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels:
              {{- include "penstock.selector" $ | nindent 14 }}
        {{- range $.Values.networkPolicy.metricsFrom }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
