{{- define "penstock.name" -}}
{{- ternary .Release.Name (printf "%s-penstock" .Release.Name) (contains "penstock" .Release.Name) -}}
{{- end -}}

{{/* Cluster-wide objects carry the namespace too, so that two releases of one name do not meet. */}}
{{- define "penstock.clusterName" -}}
{{ include "penstock.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "penstock.image" -}}
{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "penstock.selector" -}}
app.kubernetes.io/name: penstock
app.kubernetes.io/component: operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "penstock.labels" -}}
{{ include "penstock.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "penstock.metadata" -}}
name: {{ include "penstock.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "penstock.labels" . | nindent 2 }}
{{- end -}}

{{- define "penstock.clusterMetadata" -}}
name: {{ include "penstock.clusterName" . }}
labels:
  {{- include "penstock.labels" . | nindent 2 }}
{{- end -}}

{{- define "penstock.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: {{ include "penstock.name" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end -}}

{{/* The operator's two files. */}}
{{- define "penstock.files" -}}
connections.yaml: {{ pick .Values "connections" "groupPrefix" | toYaml | quote }}
{{- $pods := dict "image" (include "penstock.image" .) "pullPolicy" .Values.image.pullPolicy "pullSecrets" .Values.image.pullSecrets }}
pods.json: {{ merge $pods .Values.pipes | toJson | quote }}
{{- end -}}
