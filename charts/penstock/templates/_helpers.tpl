{{- define "penstock.name" -}}
{{- ternary .Release.Name (printf "%s-penstock" .Release.Name) (contains "penstock" .Release.Name) -}}
{{- end -}}

{{/* Cluster-wide objects carry the namespace too, so that two releases of one name do not meet. */}}
{{- define "penstock.clusterName" -}}
{{ include "penstock.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "penstock.image" -}}
{{- if regexMatch ":[^/]*$" .Values.image.repository }}{{ fail "image.repository takes no tag or digest; put that in image.tag" }}{{ end -}}
{{- if hasPrefix "sha256:" .Values.image.tag }}{{ fail "write a digest in image.tag after a tag, as in 0.1.0@sha256:..." }}{{ end -}}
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

{{/* The proxy's variables, as a JSON object. The clouds serve a node's or a pod's credentials at link-local addresses. */}}
{{- define "penstock.proxy" -}}
{{- $env := dict }}
{{- with .Values.proxy.https }}{{ $env = set $env "HTTPS_PROXY" . }}{{ end }}
{{- with .Values.proxy.http }}{{ $env = set $env "HTTP_PROXY" . }}{{ end }}
{{- if $env }}
{{- $direct := list "localhost" "127.0.0.0/8" "169.254.0.0/16" "metadata.google.internal" ".svc" ".cluster.local" }}
{{- $env = set $env "NO_PROXY" (concat $direct .Values.proxy.noProxy | join ",") }}
{{- end }}
{{- toJson $env }}
{{- end -}}

{{/* The operator's two files. */}}
{{- define "penstock.files" -}}
connections.yaml: {{ pick .Values "connections" "groupPrefix" | toYaml | quote }}
{{- $pods := dict "image" (include "penstock.image" .) "pullPolicy" .Values.image.pullPolicy "pullSecrets" .Values.image.pullSecrets }}
{{- $pods = set $pods "env" (include "penstock.proxy" . | fromJson) }}
{{- $pods = set $pods "upgrades" (.Values.upgrades | default dict) }}
pods.json: {{ merge $pods .Values.pipes | toJson | quote }}
{{- end -}}
