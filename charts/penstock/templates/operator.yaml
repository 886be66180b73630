apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
data:
  {{- include "penstock.files" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "penstock.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "penstock.labels" . | fromYaml) .Values.operator.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "penstock.dev/settings" (include "penstock.files" . | sha256sum) }}
        {{- merge $checksum .Values.operator.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "penstock.name" . }}
      enableServiceLinks: false
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values.operator $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "penstock.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "penstock.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --connections=/etc/penstock/connections.yaml
            - --pods=/etc/penstock/pods.json
            - --name={{ include "penstock.name" . }}
            - --identity=$(POD_NAME)
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.webhooks.enabled }}
            - --webhook-configuration={{ include "penstock.clusterName" . }}
            - --certificate-lifetime={{ .Values.webhooks.certificateLifetime }}
            {{- end }}
          env:
            - {name: PENSTOCK_LOG_FORMAT, value: json}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- range $name, $value := include "penstock.proxy" . | fromJson }}
            - {name: {{ $name }}, value: {{ $value | quote }}}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhooks, containerPort: 9443}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson .Values.operator.resources }}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: settings, mountPath: /etc/penstock, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: {{ include "penstock.name" . }}}}
{{- if gt (int .Values.operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "penstock.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "penstock.selector" . | nindent 6 }}
{{- end }}
