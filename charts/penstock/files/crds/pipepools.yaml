# Generated from crds/src by: PENSTOCK_REGENERATE=1 cargo test --workspace --lib generated_files
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipepools.penstock.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: penstock.dev
  names:
    kind: PipePool
    plural: pipepools
    singular: pipepool
    categories:
    - penstock
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Pods that run many Pipes of one namespace. A Pipe joins with `spec.pool`.
        properties:
          spec:
            properties:
              memoryBudget:
                description: "The most memory that the records of all its Pipes may take up in one pod. Default: 128Mi."
                pattern: ^[0-9]{1,9}(Gi|Mi|Ki|B)$
                type: string
              pod:
                description: Settings of the pool's pods.
                properties:
                  affinity:
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                    description: As in a Pod's spec.
                  disruptionBudget:
                    description: Gives the pods a PodDisruptionBudget. Set one of its fields.
                    properties:
                      maxUnavailable:
                        description: How many pods, or what percentage, a node drain may stop at once.
                        x-kubernetes-int-or-string: true
                      minAvailable:
                        description: How many pods, or what percentage, a node drain must leave running.
                        x-kubernetes-int-or-string: true
                    type: object
                    x-kubernetes-validations:
                    - rule: "[has(self.minAvailable), has(self.maxUnavailable)].exists_one(isSet, isSet)"
                      message: set exactly one of minAvailable, maxUnavailable
                  env:
                    description: >-
                      Cloud credentials and settings. When a Secret behind one changes, the pods are
                      replaced.
                    items:
                      description: Set a `name` and one source for the value.
                      properties:
                        name:
                          description: The variable.
                          enum:
                          - AWS_ACCESS_KEY_ID
                          - AWS_SECRET_ACCESS_KEY
                          - AWS_SESSION_TOKEN
                          - AWS_REGION
                          - AWS_ROLE_SESSION_NAME
                          - AWS_EC2_METADATA_DISABLED
                          - GOOGLE_SERVICE_ACCOUNT_KEY
                          - AZURE_STORAGE_ACCOUNT_KEY
                          - AZURE_STORAGE_SAS_TOKEN
                          type: string
                        value:
                          description: A fixed value.
                          type: string
                        valueFrom:
                          description: A value from a Secret.
                          properties:
                            secretKeyRef:
                              description: The Secret and the key within it.
                              properties:
                                key:
                                  description: The key within the Secret.
                                  type: string
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          required:
                          - secretKeyRef
                          type: object
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - rule: "[has(self.value), has(self.valueFrom)].exists_one(isSet, isSet)"
                        message: set exactly one of value, valueFrom
                    type: array
                    maxItems: 256
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a Pod's spec.
                    type: object
                  priorityClassName:
                    description: As in a Pod's spec, less the classes that start with `system-`.
                    type: string
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    maxLength: 253
                  resources:
                    description: "CPU and memory. Each amount that is left out has a default: the chart's, or else one that follows `memoryBudget`. CPU has no limit by default."
                    properties:
                      limits:
                        description: The most that each pod may use.
                        properties:
                          cpu:
                            description: Cores, such as `2` or `500m`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)?([mkMGT]|[KMGT]i)?$
                          memory:
                            description: Bytes, such as `256Mi`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)?([mkMGT]|[KMGT]i)?$
                        type: object
                      requests:
                        description: What each pod is sure to get.
                        properties:
                          cpu:
                            description: Cores, such as `2` or `500m`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)?([mkMGT]|[KMGT]i)?$
                          memory:
                            description: Bytes, such as `256Mi`.
                            x-kubernetes-int-or-string: true
                            pattern: ^[0-9]+(\.[0-9]+)?([mkMGT]|[KMGT]i)?$
                        type: object
                    type: object
                  serviceAccountName:
                    description: >-
                      The service account that the pods run as, for workload identity. Its Kubernetes
                      token is never mounted.
                    type: string
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    maxLength: 253
                  tolerations:
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    type: array
                    description: As in a Pod's spec.
                  topologySpreadConstraints:
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                    description: As in a Pod's spec. One with no `labelSelector` counts these pods.
                  volumeClaims:
                    description: >-
                      Names of PersistentVolumeClaims. Each is mounted at `/mnt/<name>`, for a lake
                      to be written to.
                    items:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      maxLength: 253
                    type: array
                    x-kubernetes-list-type: set
                type: object
              replicas:
                description: "How many pods there are. Each runs every Pipe, and they share its partitions. Default: 1."
                format: int32
                type: integer
                default: 1
                minimum: 0
            type: object
          status:
            description: How the pool's pods are doing. Each Pipe has its own status.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                description: As a Pipe's. A Pipe that is stuck does not make its pool unready.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              pipes:
                default: 0
                description: How many Pipes its pods are given.
                minimum: 0.0
                type: integer
              readyPipes:
                default: 0
                description: How many of those are ready.
                minimum: 0.0
                type: integer
              replicas:
                default: 0
                description: How many pods it has.
                format: int32
                type: integer
              selector:
                description: The label selector of its pods, for autoscalers.
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: PipePool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Pods
      type: integer
      jsonPath: .status.replicas
      priority: 0
    - name: Pipes
      type: integer
      jsonPath: .status.pipes
      priority: 0
    - name: Pipes-Ready
      type: integer
      jsonPath: .status.readyPipes
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
