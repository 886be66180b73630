# One image serves the operator and every Pipe. A released chart names its own; else build it from the Dockerfile.
image:
  repository: ""
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the operator's namespace and wherever Pipes run.
  pullSecrets: []

# Kafka clusters and schema registries, by name. `default` serves a Pipe or policy that names none.
# A secretKeyRef is looked up in the namespace of the Pipe or policy, so each team brings its own credentials.
connections: {}
#  default:
#    kafka: {bootstrapServers: "kafka.kafka:9092"}
#    registry: {url: "http://registry.kafka:8081"}

# A Pipe's consumer group is <groupPrefix>.<namespace>.<name>. Changing it starts every Pipe afresh.
groupPrefix: penstock

# The namespaces to serve. Empty: all of them.
namespaces: []

crds:
  # `helm upgrade` updates the CRDs, and `helm uninstall` keeps them. Turn this off in all but one release.
  install: true

operator:
  # One leads; all serve the webhooks.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# For the pods of every Pipe and pool.
pipes:
  # For a service mesh or a log collector. A Pipe cannot set these itself.
  podLabels: {}
  podAnnotations: {}
  # The names of the labels that are copied from a Pipe, pool or Ingest to its pods, such as team.
  copyLabels: []
  # Requests and limits of cpu and memory, for each that a Pipe leaves out. A memoryBudget above 32Mi raises the memory.
  # A pool has defaults of its own.
  resources: {}
  # Each of these five applies unless the Pipe, pool or Ingest sets the same field under `pod`.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  # Gives a claim's files to the image's group. Turn it off on OpenShift, which assigns a group itself.
  setFsGroup: true

# How a change to these values, such as a new image or connection, reaches running pods.
upgrades:
  # How many Pipes, pools and Ingests roll at a time.
  atOnce: 5
  # The change stops once more than this many that were healthy fail with it.
  maxFailed: 0

# An HTTP proxy for the operator and every Pipe, such as http://proxy.corp:3128. Kafka never goes through it.
proxy:
  https: "" # for https:// addresses
  http: "" # for http:// addresses
  # Domains, IP addresses and CIDR ranges to reach directly. Loopback, link-local, .svc and .cluster.local always are.
  noProxy: []

webhooks:
  # Refuses invalid resources at `kubectl apply`, and injects sidecars.
  enabled: true
  # Whether a Pipe or policy is admitted while no operator answers. The operator checks it again in any case.
  validationFailurePolicy: Ignore
  # Each replica makes its own certificate, and replaces it after half of this time.
  certificateLifetime: 24h

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap that Grafana's dashboard sidecar picks up.
  dashboard: false
  # Labels by which your Prometheus selects monitors and rules.
  labels: {}

networkPolicy:
  # Limits who may connect to the operator, and to Pipes' own pods in the listed `namespaces`.
  enabled: false
  # NetworkPolicy peers that may read metrics.
  metricsFrom: []
