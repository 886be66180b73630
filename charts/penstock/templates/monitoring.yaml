{{- $labels := merge (include "penstock.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
{{- $served := ternary (dict "any" true) (dict "matchNames" .Values.namespaces) (empty .Values.namespaces) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "penstock.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "penstock.selector" . | nindent 6 }}
  podMetricsEndpoints:
    # Its `namespace` label is the Pipe's, not its own.
    - {port: metrics, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "penstock.name" . }}-pipes
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {{ toJson $served }}
  selector:
    matchExpressions:
      - {key: penstock.dev/pipe, operator: Exists}
  podMetricsEndpoints:
    - port: penstock
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_annotation_penstock_dev_pipe], targetLabel: pipe}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "penstock.name" . }}-pools
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {{ toJson $served }}
  selector:
    matchExpressions:
      - {key: penstock.dev/pool, operator: Exists}
  podMetricsEndpoints:
    # A pool's series carry their Pipe's name. Its namespace is the pod's, which Prometheus adds.
    - port: penstock
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_annotation_penstock_dev_pool], targetLabel: pool}
      metricRelabelings:
        - {action: labeldrop, regex: exported_namespace}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "penstock.name" . }}-ingests
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {{ toJson $served }}
  selector:
    matchExpressions:
      - {key: penstock.dev/ingest, operator: Exists}
  podMetricsEndpoints:
    - port: penstock
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_annotation_penstock_dev_ingest], targetLabel: ingest}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "penstock.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "penstock.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  penstock.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
