# Generated from crds/src by: PENSTOCK_REGENERATE=1 cargo test --workspace --lib generated_files
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipes.penstock.dev
spec:
  group: penstock.dev
  names:
    kind: Pipe
    plural: pipes
    singular: pipe
    categories:
    - penstock
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Delivers Kafka topics to one or more sinks, at least once and in order by key.
        properties:
          spec:
            description: Delivers Kafka topics to one or more sinks, at least once and in order by key.
            properties:
              deadLetter:
                description: Where bad records go. Without it, a partition waits at its first bad record.
                properties:
                  maxConsecutive:
                    description: "After this many bad records in a row a partition holds, since the cause is then likely a setting. Default: 1000; 0 for no limit."
                    minimum: 0.0
                    type: integer
                  topic:
                    description: A topic on the source's cluster. It must exist.
                    type: string
                required:
                - topic
                type: object
              deleteWhen:
                description: >-
                  A CEL expression. A record for which it is true becomes a tombstone of its key,
                  before any other rule sees it.
                type: string
              filter:
                description: A CEL expression. Records for which it is false are dropped and counted.
                type: string
              hmacKeys:
                additionalProperties:
                  description: A value kept in a Secret of the resource's own namespace.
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
                description: The keys that the function `hmac` can name.
                type: object
              map:
                description: Steps that shape what is sent, in order.
                items:
                  description: Set one operation.
                  properties:
                    flatten:
                      description: Moves the fields of nested objects to the top, under joined names.
                      properties:
                        separator:
                          description: What joins the names, such as `_` for `customer_email`.
                          type: string
                      required:
                      - separator
                      type: object
                    keep:
                      description: Field paths to keep; all others are removed.
                      items:
                        type: string
                      type: array
                    remove:
                      description: >-
                        Field paths to remove. One that is absent makes a bad record, unless it ends in
                        `?`.
                      items:
                        type: string
                      type: array
                    rename:
                      additionalProperties:
                        type: string
                      description: >-
                        Field paths, each with its new path. One that is absent makes a bad record,
                        unless it ends in `?`.
                      type: object
                    replace:
                      description: >-
                        A CEL expression whose result becomes the whole value, such as
                        `fromJson(value)`.
                      type: string
                    set:
                      additionalProperties:
                        type: string
                      description: >-
                        Field paths, each with the CEL expression that gives its new value. New fields
                        are added in alphabetical order.
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.set), has(self.remove), has(self.rename), has(self.keep), has(self.replace), has(self.flatten)].exists_one(isSet, isSet)"
                    message: set exactly one of set, remove, rename, keep, replace, flatten
                type: array
                maxItems: 256
              memoryBudget:
                description: "The most memory that records may take up in one replica. Default: 32Mi, or 96Mi with a Parquet or JSON Lines sink."
                pattern: ^[0-9]{1,9}(Gi|Mi|Ki|B)$
                type: string
              ordering:
                description: "Which records of a partition reach a sink in order: those with one key (`Key`, the default), or all (`Partition`)."
                enum:
                - Key
                - Partition
                type: string
              pod:
                description: Settings of the Pipe's pods.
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
              pool:
                description: "A PipePool of this namespace, whose pods run the Pipe. `memoryBudget`, `replicas` and `pod` are then the pool's. Default: pods of its own."
                type: string
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                maxLength: 253
              quality:
                description: Expectations of each record, each with its own pass and fail counts.
                items:
                  description: Set a `name`, and `expect` or `jsonSchema`.
                  properties:
                    expect:
                      description: A CEL expression that should be true.
                      type: string
                    jsonSchema:
                      description: The text of a JSON Schema that the value should satisfy.
                      type: string
                    name:
                      description: Names the rule in metrics and status.
                      type: string
                    onFailure:
                      description: "What happens to a record that fails: `Count` (the default), `DeadLetter` or `Drop`."
                      enum:
                      - Count
                      - DeadLetter
                      - Drop
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.expect), has(self.jsonSchema)].exists_one(isSet, isSet)"
                    message: set exactly one of expect, jsonSchema
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                maxItems: 256
              replicas:
                description: "How many pods share the partitions. Default: 1."
                format: int32
                type: integer
                default: 1
                minimum: 0
              requests:
                description: One-off operations. Each id is carried out once, ever.
                items:
                  description: Set an `id` and one operation.
                  properties:
                    id:
                      description: Names the request. An id that has been carried out is never carried out again.
                      type: string
                    redrive:
                      description: Sends the dead letters through the Pipe again, to the sinks that missed them.
                      properties:
                        unverifiable:
                          description: |-
                            What becomes of a letter that may undo a newer record which Kafka no longer has. Unless this is set, a redrive
                            that has such a letter fails and sends nothing.
                          enum:
                          - Send
                          - Skip
                          - null
                          type: string
                      type: object
                    replay:
                      description: Moves every partition to another place.
                      properties:
                        from:
                          description: "`Earliest`, `Latest`, or an RFC 3339 time."
                          type: string
                      required:
                      - from
                      type: object
                    skip:
                      description: Drops one record, so that its partition goes on.
                      properties:
                        offset:
                          description: The record's offset.
                          format: int64
                          type: integer
                        partition:
                          description: The record's partition.
                          format: int32
                          type: integer
                        topic:
                          description: The record's topic.
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                  required:
                  - id
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.skip), has(self.replay), has(self.redrive)].exists_one(isSet, isSet)"
                    message: set exactly one of skip, replay, redrive
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - id
                maxItems: 256
              sinks:
                description: Where records go. The sinks of a Pipe advance together.
                items:
                  description: Set a `name` and one destination.
                  properties:
                    batch:
                      description: >-
                        How records are gathered into requests. HTTP sends one record a request unless
                        this is set.
                      properties:
                        maxBytes:
                          description: The most bytes of records in a request. A larger record goes alone.
                          pattern: ^[0-9]{1,9}(Gi|Mi|Ki|B)$
                          type: string
                        maxRecords:
                          description: The most records in a request.
                          minimum: 0.0
                          type: integer
                        maxWait:
                          description: How long a record waits for its batch to fill.
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        uniqueKeys:
                          description: "Whether no request may hold two records with one key. Default: only where a `replyExpression` judges each record."
                          type: boolean
                      type: object
                    deadLetterAfter:
                      description: >-
                        A record that still meets an outage after this long becomes a dead letter.
                        Without it, an outage is retried for ever.
                      pattern: ^[0-9]{1,9}(h|m|s|ms)$
                      type: string
                    elasticsearch:
                      description: An Elasticsearch or OpenSearch index or data stream.
                      properties:
                        auth:
                          description: How to authenticate. Set one way.
                          properties:
                            apiKey:
                              description: An Elasticsearch API key, in its encoded form. For Elasticsearch sinks only.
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
                            aws:
                              description: >-
                                AWS Signature Version 4, with credentials from the AWS credential chain. For
                                Elasticsearch sinks only.
                              properties:
                                region:
                                  description: The region to sign for.
                                  type: string
                              required:
                              - region
                              type: object
                            basic:
                              description: HTTP Basic authentication.
                              properties:
                                password:
                                  description: The user's password.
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
                                username:
                                  description: The user's name.
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                              required:
                              - password
                              - username
                              type: object
                            bearer:
                              description: A fixed bearer token.
                              properties:
                                token:
                                  description: The token.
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
                              - token
                              type: object
                            oauth:
                              description: A bearer token from the OAuth client credentials grant.
                              properties:
                                clientAuth:
                                  description: "Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`."
                                  enum:
                                  - Basic
                                  - Body
                                  type: string
                                clientId:
                                  description: The client's id.
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                                clientSecret:
                                  description: The client's secret.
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
                                extensions:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    SASL extensions to send with the token, such as Confluent Cloud's
                                    `logicalCluster` and `identityPoolId`. For Kafka only.
                                  type: object
                                parameters:
                                  additionalProperties:
                                    type: string
                                  description: Further parameters of the token request, such as `audience`.
                                  type: object
                                scope:
                                  description: The scopes to ask for, separated by spaces.
                                  type: string
                                tokenUrl:
                                  description: The token endpoint.
                                  type: string
                              required:
                              - clientId
                              - clientSecret
                              - tokenUrl
                              type: object
                          type: object
                        compression:
                          description: "How requests are compressed: `None` (the default) or `Gzip`."
                          enum:
                          - None
                          - Gzip
                          type: string
                        dataStream:
                          description: >-
                            Set this if the index is a data stream. Each record is then appended once, and
                            nothing is updated or deleted.
                          type: boolean
                        documentId:
                          description: "`Key` (the default) keeps one document for each key. `Position` keeps one for each record."
                          enum:
                          - Key
                          - Position
                          - null
                          type: string
                        index:
                          description: The index, alias or data stream.
                          type: string
                        indexExpression:
                          description: A CEL expression that gives the index.
                          type: string
                        timeout:
                          description: "How long a request may take. Default: 30s."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        tls:
                          description: The certificates to trust and to present.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                        url:
                          description: The cluster's base URL.
                          type: string
                        versioning:
                          description: |-
                            What a document's version is: `SendTime` (the default), or `Offset`, under which updates are refused, and counted,
                            once their key has moved to a partition with lower offsets.
                          enum:
                          - SendTime
                          - Offset
                          - null
                          type: string
                        write:
                          description: "`Replace` (the default) makes the record the document. `Merge` keeps the stored top-level fields that the record lacks, such as the values that Debezium leaves out."
                          enum:
                          - Replace
                          - Merge
                          type: string
                      required:
                      - url
                      type: object
                    http:
                      description: An HTTP endpoint.
                      properties:
                        auth:
                          description: How to authenticate. Set one way.
                          properties:
                            apiKey:
                              description: An Elasticsearch API key, in its encoded form. For Elasticsearch sinks only.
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
                            aws:
                              description: >-
                                AWS Signature Version 4, with credentials from the AWS credential chain. For
                                Elasticsearch sinks only.
                              properties:
                                region:
                                  description: The region to sign for.
                                  type: string
                              required:
                              - region
                              type: object
                            basic:
                              description: HTTP Basic authentication.
                              properties:
                                password:
                                  description: The user's password.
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
                                username:
                                  description: The user's name.
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                              required:
                              - password
                              - username
                              type: object
                            bearer:
                              description: A fixed bearer token.
                              properties:
                                token:
                                  description: The token.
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
                              - token
                              type: object
                            oauth:
                              description: A bearer token from the OAuth client credentials grant.
                              properties:
                                clientAuth:
                                  description: "Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`."
                                  enum:
                                  - Basic
                                  - Body
                                  type: string
                                clientId:
                                  description: The client's id.
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                                clientSecret:
                                  description: The client's secret.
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
                                extensions:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    SASL extensions to send with the token, such as Confluent Cloud's
                                    `logicalCluster` and `identityPoolId`. For Kafka only.
                                  type: object
                                parameters:
                                  additionalProperties:
                                    type: string
                                  description: Further parameters of the token request, such as `audience`.
                                  type: object
                                scope:
                                  description: The scopes to ask for, separated by spaces.
                                  type: string
                                tokenUrl:
                                  description: The token endpoint.
                                  type: string
                              required:
                              - clientId
                              - clientSecret
                              - tokenUrl
                              type: object
                          type: object
                        batchFormat:
                          description: "How a batch is written: `JsonArray` (the default) or `Ndjson`. It needs the sink's `batch`."
                          enum:
                          - JsonArray
                          - Ndjson
                          - null
                          type: string
                        bodyExpression:
                          description: >-
                            A CEL expression that makes a batch's body of `records`, the list of its mapped
                            values. It needs the sink's `batch`.
                          type: string
                        cloudEvents:
                          description: >-
                            Sends each record as a CloudEvent in binary mode. It cannot be used with the
                            sink's `batch`.
                          properties:
                            source:
                              description: "The events' source. Default: `/penstock/<namespace>/<name>`."
                              type: string
                            type:
                              description: The events' type, such as `com.example.order`.
                              type: string
                          required:
                          - type
                          type: object
                        compression:
                          description: "How bodies are compressed: `None` (the default) or `Gzip`."
                          enum:
                          - None
                          - Gzip
                          type: string
                        headers:
                          description: Headers to send with each request.
                          items:
                            description: Set a `name` and one source for the value.
                            properties:
                              expression:
                                description: A CEL expression that gives the value.
                                type: string
                              name:
                                description: The name of the header or the query parameter.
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
                          type: array
                        method:
                          description: "`POST` (the default), `PUT`, `PATCH` or `DELETE`."
                          enum:
                          - POST
                          - PUT
                          - PATCH
                          - DELETE
                          type: string
                        onDelete:
                          description: >-
                            The request that a tombstone becomes. The receiver is then taken to keep one
                            row for each key.
                          properties:
                            bodyExpression:
                              description: >-
                                A CEL expression that gives the body from the tombstone's `key`. Without it
                                there is no body.
                              type: string
                            method:
                              description: "Default: `DELETE`."
                              enum:
                              - POST
                              - PUT
                              - PATCH
                              - DELETE
                              - null
                              type: string
                            pathExpression:
                              description: In place of the sink's `pathExpression`.
                              type: string
                            query:
                              description: In place of the sink's `query`.
                              items:
                                description: Set a `name` and one source for the value.
                                properties:
                                  expression:
                                    description: A CEL expression that gives the value.
                                    type: string
                                  name:
                                    description: The name of the header or the query parameter.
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
                              type: array
                          type: object
                        pathExpression:
                          description: "A CEL expression that gives what is added to the URL's path: a string, or a list of segments. A slash that comes from a record is escaped."
                          type: string
                        query:
                          description: Parameters to add to the URL's query.
                          items:
                            description: Set a `name` and one source for the value.
                            properties:
                              expression:
                                description: A CEL expression that gives the value.
                                type: string
                              name:
                                description: The name of the header or the query parameter.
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
                          type: array
                        replyExpression:
                          description: >-
                            A CEL expression that judges a reply by its `status`, `headers` and `body`. It
                            gives `Delivered`, `BadRecord`, `Outage`, `Misconfiguration` or `Unauthorized`;
                            or a list of them, one for each record; or `null` for the status's usual meaning.
                          type: string
                        signingSecrets:
                          description: >-
                            Signs each request as Standard Webhooks does, once with each of these `whsec_`
                            secrets.
                          items:
                            description: A value kept in a Secret of the resource's own namespace.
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
                          type: array
                        statusCodes:
                          description: Changes what the receiver's statuses mean.
                          properties:
                            badRecord:
                              description: Statuses that blame the record, besides 400, 413, 415 and 422.
                              items:
                                maximum: 65535.0
                                minimum: 0.0
                                type: integer
                              type: array
                            outage:
                              description: Statuses that mean "try again soon", besides 408, 425, 429 and 5xx.
                              items:
                                maximum: 65535.0
                                minimum: 0.0
                                type: integer
                              type: array
                            success:
                              description: Statuses that mean the record was taken, besides every 2xx but 207.
                              items:
                                maximum: 65535.0
                                minimum: 0.0
                                type: integer
                              type: array
                          type: object
                        timeout:
                          description: "How long a request may take. Default: 15s."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        tls:
                          description: The certificates to trust and to present.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                        url:
                          description: The endpoint. Redirects are never followed.
                          type: string
                        urlFrom:
                          description: >-
                            In place of `url`, where the URL is itself the credential. No part of it is
                            ever shown.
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
                      type: object
                      x-kubernetes-validations:
                      - rule: "[has(self.url), has(self.urlFrom)].exists_one(isSet, isSet)"
                        message: set exactly one of url, urlFrom
                    jsonLines:
                      description: Files with a record's JSON on each line, in a bucket or a mounted folder.
                      properties:
                        account:
                          description: "For Azure, the storage account. Default: `AZURE_STORAGE_ACCOUNT_NAME`."
                          type: string
                        compression:
                          description: How files are compressed. The default is `Gzip`.
                          enum:
                          - Gzip
                          - Zstd
                          - None
                          type: string
                        endpoint:
                          description: "The address of a compatible service or a private endpoint. Default: the cloud's own."
                          type: string
                        kmsKey:
                          description: "For S3, the id, ARN or alias of the KMS key that encrypts the files. Default: the bucket's own encryption."
                          type: string
                        maxFileAge:
                          description: "A partition's files are published once the first of them has been open this long. Default: `5m`."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        maxFileSize:
                          description: "A partition's files are published once one of them is this large. Default: `128Mi`. A full memory budget publishes them sooner."
                          pattern: ^[0-9]{1,9}(Gi|Mi|Ki|B)$
                          type: string
                        partitionBy:
                          description: Further folders, below those by time, each written `name=value`.
                          items:
                            properties:
                              expression:
                                description: A CEL expression that gives its value, such as `value.country`.
                                type: string
                              name:
                                description: The column that readers of the folder see.
                                type: string
                            required:
                            - expression
                            - name
                            type: object
                          type: array
                        partitionByTime:
                          description: Folders by the record's Kafka timestamp, in UTC. The default is `Day`.
                          enum:
                          - None
                          - Day
                          - Hour
                          type: string
                        pathExpression:
                          description: >-
                            A CEL expression that gives each record's table, as a path below `url` and
                            above the partition folders.
                          type: string
                        region:
                          description: "For S3, the bucket's region. Default: that of the AWS environment, else `us-east-1`."
                          type: string
                        tls:
                          description: The certificates to trust and to present at `endpoint`.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                        url:
                          description: "`s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix` or `file:///folder`."
                          type: string
                      required:
                      - url
                      type: object
                    kafka:
                      description: A Kafka topic.
                      properties:
                        connection:
                          description: "One of the chart's connections. Default: the source's cluster and registry."
                          type: string
                        kafka:
                          description: >-
                            With an address, replaces the connection's `kafka` block. Without one, adds to
                            it.
                          properties:
                            auth:
                              description: SASL authentication. Set one mechanism.
                              properties:
                                aws:
                                  description: Amazon MSK IAM, with credentials from the AWS credential chain.
                                  properties:
                                    region:
                                      description: The region to sign for.
                                      type: string
                                  required:
                                  - region
                                  type: object
                                oauth:
                                  description: SASL OAUTHBEARER, with a token from the client credentials grant.
                                  properties:
                                    clientAuth:
                                      description: "Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`."
                                      enum:
                                      - Basic
                                      - Body
                                      type: string
                                    clientId:
                                      description: The client's id.
                                      properties:
                                        configMapKeyRef:
                                          description: A ConfigMap of the resource's own namespace, and the key within it.
                                          properties:
                                            key:
                                              description: The key within the ConfigMap.
                                              type: string
                                            name:
                                              description: The ConfigMap's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        secretKeyRef:
                                          description: A Secret of the resource's own namespace, and the key within it.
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
                                        value:
                                          description: The value itself.
                                          type: string
                                      type: object
                                    clientSecret:
                                      description: The client's secret.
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
                                    extensions:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        SASL extensions to send with the token, such as Confluent Cloud's
                                        `logicalCluster` and `identityPoolId`. For Kafka only.
                                      type: object
                                    parameters:
                                      additionalProperties:
                                        type: string
                                      description: Further parameters of the token request, such as `audience`.
                                      type: object
                                    scope:
                                      description: The scopes to ask for, separated by spaces.
                                      type: string
                                    tokenUrl:
                                      description: The token endpoint.
                                      type: string
                                  required:
                                  - clientId
                                  - clientSecret
                                  - tokenUrl
                                  type: object
                                plain:
                                  description: SASL PLAIN.
                                  properties:
                                    password:
                                      description: The user's password.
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
                                    username:
                                      description: The user's name.
                                      properties:
                                        configMapKeyRef:
                                          description: A ConfigMap of the resource's own namespace, and the key within it.
                                          properties:
                                            key:
                                              description: The key within the ConfigMap.
                                              type: string
                                            name:
                                              description: The ConfigMap's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        secretKeyRef:
                                          description: A Secret of the resource's own namespace, and the key within it.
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
                                        value:
                                          description: The value itself.
                                          type: string
                                      type: object
                                  required:
                                  - password
                                  - username
                                  type: object
                                scramSha256:
                                  description: SASL SCRAM-SHA-256.
                                  properties:
                                    password:
                                      description: The user's password.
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
                                    username:
                                      description: The user's name.
                                      properties:
                                        configMapKeyRef:
                                          description: A ConfigMap of the resource's own namespace, and the key within it.
                                          properties:
                                            key:
                                              description: The key within the ConfigMap.
                                              type: string
                                            name:
                                              description: The ConfigMap's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        secretKeyRef:
                                          description: A Secret of the resource's own namespace, and the key within it.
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
                                        value:
                                          description: The value itself.
                                          type: string
                                      type: object
                                  required:
                                  - password
                                  - username
                                  type: object
                                scramSha512:
                                  description: SASL SCRAM-SHA-512.
                                  properties:
                                    password:
                                      description: The user's password.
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
                                    username:
                                      description: The user's name.
                                      properties:
                                        configMapKeyRef:
                                          description: A ConfigMap of the resource's own namespace, and the key within it.
                                          properties:
                                            key:
                                              description: The key within the ConfigMap.
                                              type: string
                                            name:
                                              description: The ConfigMap's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        secretKeyRef:
                                          description: A Secret of the resource's own namespace, and the key within it.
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
                                        value:
                                          description: The value itself.
                                          type: string
                                      type: object
                                  required:
                                  - password
                                  - username
                                  type: object
                              type: object
                            bootstrapServers:
                              description: >-
                                Brokers as `host:port`, separated by commas. Without them, a Pipe's block adds
                                its `auth`, client certificate and `properties` to the connection's.
                              type: string
                            properties:
                              additionalProperties:
                                type: string
                              description: >-
                                Further librdkafka properties. Those that would break a delivery guarantee,
                                load a library or run a command are refused.
                              type: object
                            tls:
                              description: TLS is on when this or `auth` is set, unless `enabled` is false.
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                                certificate:
                                  description: A PEM client certificate, for mutual TLS.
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
                                enabled:
                                  description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                                  type: boolean
                                key:
                                  description: The client certificate's PEM private key.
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
                              type: object
                          type: object
                        keepHeaders:
                          description: "The names of the record's headers that are written; `[]` writes none. Default: all."
                          items:
                            type: string
                          type: array
                        registry:
                          description: >-
                            With an address, replaces the connection's `registry` block. Without one, adds
                            to it.
                          properties:
                            apicurioIds:
                              description: "Which of Apicurio's ids its serializers put in front of a record: `Global` or `Content`. Ids in headers need no setting."
                              enum:
                              - Global
                              - Content
                              - null
                              type: string
                            auth:
                              description: How to authenticate. Set one way.
                              properties:
                                apiKey:
                                  description: An Elasticsearch API key, in its encoded form. For Elasticsearch sinks only.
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
                                aws:
                                  description: >-
                                    AWS Signature Version 4, with credentials from the AWS credential chain. For
                                    Elasticsearch sinks only.
                                  properties:
                                    region:
                                      description: The region to sign for.
                                      type: string
                                  required:
                                  - region
                                  type: object
                                basic:
                                  description: HTTP Basic authentication.
                                  properties:
                                    password:
                                      description: The user's password.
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
                                    username:
                                      description: The user's name.
                                      properties:
                                        configMapKeyRef:
                                          description: A ConfigMap of the resource's own namespace, and the key within it.
                                          properties:
                                            key:
                                              description: The key within the ConfigMap.
                                              type: string
                                            name:
                                              description: The ConfigMap's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        secretKeyRef:
                                          description: A Secret of the resource's own namespace, and the key within it.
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
                                        value:
                                          description: The value itself.
                                          type: string
                                      type: object
                                  required:
                                  - password
                                  - username
                                  type: object
                                bearer:
                                  description: A fixed bearer token.
                                  properties:
                                    token:
                                      description: The token.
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
                                  - token
                                  type: object
                                oauth:
                                  description: A bearer token from the OAuth client credentials grant.
                                  properties:
                                    clientAuth:
                                      description: "Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`."
                                      enum:
                                      - Basic
                                      - Body
                                      type: string
                                    clientId:
                                      description: The client's id.
                                      properties:
                                        configMapKeyRef:
                                          description: A ConfigMap of the resource's own namespace, and the key within it.
                                          properties:
                                            key:
                                              description: The key within the ConfigMap.
                                              type: string
                                            name:
                                              description: The ConfigMap's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        secretKeyRef:
                                          description: A Secret of the resource's own namespace, and the key within it.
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
                                        value:
                                          description: The value itself.
                                          type: string
                                      type: object
                                    clientSecret:
                                      description: The client's secret.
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
                                    extensions:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        SASL extensions to send with the token, such as Confluent Cloud's
                                        `logicalCluster` and `identityPoolId`. For Kafka only.
                                      type: object
                                    parameters:
                                      additionalProperties:
                                        type: string
                                      description: Further parameters of the token request, such as `audience`.
                                      type: object
                                    scope:
                                      description: The scopes to ask for, separated by spaces.
                                      type: string
                                    tokenUrl:
                                      description: The token endpoint.
                                      type: string
                                  required:
                                  - clientId
                                  - clientSecret
                                  - tokenUrl
                                  type: object
                              type: object
                            glue:
                              description: >-
                                AWS Glue Schema Registry, in place of `url`. Its credentials come from the AWS
                                credential chain.
                              properties:
                                endpoint:
                                  description: The URL to call in place of the region's own, such as a VPC endpoint's.
                                  type: string
                                region:
                                  description: The registry's region.
                                  type: string
                              required:
                              - region
                              type: object
                            headers:
                              additionalProperties:
                                type: string
                              description: >-
                                Headers to send with each request, such as Confluent Cloud's
                                `target-sr-cluster`. Not for credentials.
                              type: object
                            tls:
                              description: The certificates to trust and to present.
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                                certificate:
                                  description: A PEM client certificate, for mutual TLS.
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
                                enabled:
                                  description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                                  type: boolean
                                key:
                                  description: The client certificate's PEM private key.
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
                              type: object
                            url:
                              description: >-
                                The base URL. Several, separated by commas, are tried in turn. Without it or
                                `glue`, a Pipe's block adds its other fields to the connection's.
                              type: string
                          type: object
                        schema:
                          description: >-
                            Encodes each value with a registered schema, in Confluent's framing. Without
                            it, values are plain JSON.
                          properties:
                            messageType:
                              description: "The full name of the Protobuf message. Default: the schema's first."
                              type: string
                            subject:
                              description: The registry subject.
                              type: string
                            version:
                              description: The version. Without it, the latest is followed.
                              minimum: 0.0
                              type: integer
                          required:
                          - subject
                          type: object
                        timestamp:
                          description: "The timestamp that is written: `Record` (the default) keeps the record's own, and `Send` is the time of writing."
                          enum:
                          - Record
                          - Send
                          type: string
                        topic:
                          description: The topic.
                          type: string
                        topicExpression:
                          description: A CEL expression that gives the topic.
                          type: string
                      type: object
                    keyExpression:
                      description: >-
                        A CEL expression that gives the key that the sink sees, in place of the
                        record's.
                      type: string
                    map:
                      description: Steps that shape what this sink alone is sent, after the Pipe's `map`.
                      items:
                        description: Set one operation.
                        properties:
                          flatten:
                            description: Moves the fields of nested objects to the top, under joined names.
                            properties:
                              separator:
                                description: What joins the names, such as `_` for `customer_email`.
                                type: string
                            required:
                            - separator
                            type: object
                          keep:
                            description: Field paths to keep; all others are removed.
                            items:
                              type: string
                            type: array
                          remove:
                            description: >-
                              Field paths to remove. One that is absent makes a bad record, unless it ends in
                              `?`.
                            items:
                              type: string
                            type: array
                          rename:
                            additionalProperties:
                              type: string
                            description: >-
                              Field paths, each with its new path. One that is absent makes a bad record,
                              unless it ends in `?`.
                            type: object
                          replace:
                            description: >-
                              A CEL expression whose result becomes the whole value, such as
                              `fromJson(value)`.
                            type: string
                          set:
                            additionalProperties:
                              type: string
                            description: >-
                              Field paths, each with the CEL expression that gives its new value. New fields
                              are added in alphabetical order.
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - rule: "[has(self.set), has(self.remove), has(self.rename), has(self.keep), has(self.replace), has(self.flatten)].exists_one(isSet, isSet)"
                          message: set exactly one of set, remove, rename, keep, replace, flatten
                      type: array
                      maxItems: 256
                    maxInFlight:
                      description: The most requests under way at once, in one replica.
                      minimum: 0.0
                      type: integer
                    maxRequestsPerSecond:
                      description: >-
                        The most requests that one replica starts in a second. It may be a fraction,
                        such as 0.2.
                      format: double
                      type: number
                    name:
                      description: Names the sink in status, metrics and dead letters.
                      type: string
                    parquet:
                      description: Parquet files, in a bucket or a mounted folder.
                      properties:
                        account:
                          description: "For Azure, the storage account. Default: `AZURE_STORAGE_ACCOUNT_NAME`."
                          type: string
                        endpoint:
                          description: "The address of a compatible service or a private endpoint. Default: the cloud's own."
                          type: string
                        kmsKey:
                          description: "For S3, the id, ARN or alias of the KMS key that encrypts the files. Default: the bucket's own encryption."
                          type: string
                        maxFileAge:
                          description: "A partition's files are published once the first of them has been open this long. Default: `5m`."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        maxFileSize:
                          description: "A partition's files are published once one of them is this large. Default: `128Mi`. A full memory budget publishes them sooner."
                          pattern: ^[0-9]{1,9}(Gi|Mi|Ki|B)$
                          type: string
                        partitionBy:
                          description: Further folders, below those by time, each written `name=value`.
                          items:
                            properties:
                              expression:
                                description: A CEL expression that gives its value, such as `value.country`.
                                type: string
                              name:
                                description: The column that readers of the folder see.
                                type: string
                            required:
                            - expression
                            - name
                            type: object
                          type: array
                        partitionByTime:
                          description: Folders by the record's Kafka timestamp, in UTC. The default is `Day`.
                          enum:
                          - None
                          - Day
                          - Hour
                          type: string
                        pathExpression:
                          description: >-
                            A CEL expression that gives each record's table, as a path below `url` and
                            above the partition folders.
                          type: string
                        region:
                          description: "For S3, the bucket's region. Default: that of the AWS environment, else `us-east-1`."
                          type: string
                        timestamps:
                          description: "The finest unit of a timestamp column. Default: `Micros`, except for a column that the lake already has in nanoseconds."
                          enum:
                          - Micros
                          - Nanos
                          - null
                          type: string
                        tls:
                          description: The certificates to trust and to present at `endpoint`.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                        url:
                          description: "`s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix` or `file:///folder`."
                          type: string
                      required:
                      - url
                      type: object
                    postgres:
                      description: A PostgreSQL table.
                      properties:
                        auth:
                          description: >-
                            How to log in. A login that needs no password can name its user in the URL
                            instead.
                          properties:
                            basic:
                              description: A user's name and password.
                              properties:
                                password:
                                  description: The user's password.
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
                                username:
                                  description: The user's name.
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                              required:
                              - password
                              - username
                              type: object
                          required:
                          - basic
                          type: object
                        ddl:
                          description: |-
                            `Evolve` (the default) creates the table, and adds and widens its columns. Under `None`, status gives the
                            statements to run.
                          enum:
                          - Evolve
                          - None
                          type: string
                        mode:
                          description: "`Upsert` (the default) keeps one row for each key. `Append` keeps one for each record, exactly once."
                          enum:
                          - Upsert
                          - Append
                          type: string
                        table:
                          description: "`schema.table`, or a table in the user's current schema."
                          type: string
                        tableExpression:
                          description: A CEL expression that gives the table, in the same form.
                          type: string
                        timeout:
                          description: "How long a transaction may take. Default: 30s, or 5m for Redshift."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        tls:
                          description: >-
                            TLS is on, and the server's certificate and name are verified, unless `enabled`
                            is false.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                        url:
                          description: |-
                            `postgresql://host:port/database`, never with a password. Of several hosts, separated by commas, the first that
                            takes writes is used.
                          type: string
                      required:
                      - url
                      type: object
                    redshift:
                      description: An Amazon Redshift table.
                      properties:
                        auth:
                          description: >-
                            How to log in. A login that needs no password can name its user in the URL
                            instead.
                          properties:
                            basic:
                              description: A user's name and password.
                              properties:
                                password:
                                  description: The user's password.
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
                                username:
                                  description: The user's name.
                                  properties:
                                    configMapKeyRef:
                                      description: A ConfigMap of the resource's own namespace, and the key within it.
                                      properties:
                                        key:
                                          description: The key within the ConfigMap.
                                          type: string
                                        name:
                                          description: The ConfigMap's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    secretKeyRef:
                                      description: A Secret of the resource's own namespace, and the key within it.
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
                                    value:
                                      description: The value itself.
                                      type: string
                                  type: object
                              required:
                              - password
                              - username
                              type: object
                          required:
                          - basic
                          type: object
                        ddl:
                          description: |-
                            `Evolve` (the default) creates the table, and adds and widens its columns. Under `None`, status gives the
                            statements to run.
                          enum:
                          - Evolve
                          - None
                          type: string
                        mode:
                          description: "`Upsert` (the default) keeps one row for each key. `Append` keeps one for each record, exactly once."
                          enum:
                          - Upsert
                          - Append
                          type: string
                        table:
                          description: "`schema.table`, or a table in the user's current schema."
                          type: string
                        tableExpression:
                          description: A CEL expression that gives the table, in the same form.
                          type: string
                        timeout:
                          description: "How long a transaction may take. Default: 30s, or 5m for Redshift."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        tls:
                          description: >-
                            TLS is on, and the server's certificate and name are verified, unless `enabled`
                            is false.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                        url:
                          description: |-
                            `postgresql://host:port/database`, never with a password. Of several hosts, separated by commas, the first that
                            takes writes is used.
                          type: string
                      required:
                      - url
                      type: object
                    requiredFields:
                      description: >-
                        The fields that the receiver reads. `penstock check` refuses a schema change
                        that removes or retypes one.
                      items:
                        type: string
                      type: array
                    sendKey:
                      description: "`false` holds the key back: no Kafka key, `Kafka-Key` or `_key` is sent. Order still follows the key. Default: `true`."
                      type: boolean
                    sqs:
                      description: An Amazon SQS queue, standard or FIFO.
                      properties:
                        attributes:
                          additionalProperties:
                            type: string
                          description: >-
                            Up to five fixed attributes for every message, beside those that give its
                            position and key.
                          type: object
                        endpoint:
                          description: Replaces the service's address, which is otherwise that of the queue's URL.
                          type: string
                        queueUrl:
                          description: The queue's URL. One that ends in `.fifo` is a FIFO queue.
                          type: string
                        region:
                          description: "The region to sign for. Default: the one in the queue's URL, else that of the AWS environment."
                          type: string
                        timeout:
                          description: "How long a request may take. Default: 15s."
                          pattern: ^[0-9]{1,9}(h|m|s|ms)$
                          type: string
                        tls:
                          description: The certificates to trust and to present.
                          properties:
                            ca:
                              description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                              properties:
                                configMapKeyRef:
                                  description: A ConfigMap of the resource's own namespace, and the key within it.
                                  properties:
                                    key:
                                      description: The key within the ConfigMap.
                                      type: string
                                    name:
                                      description: The ConfigMap's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A Secret of the resource's own namespace, and the key within it.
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
                                value:
                                  description: The value itself.
                                  type: string
                              type: object
                            certificate:
                              description: A PEM client certificate, for mutual TLS.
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
                            enabled:
                              description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                              type: boolean
                            key:
                              description: The client certificate's PEM private key.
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
                          type: object
                      required:
                      - queueUrl
                      type: object
                    tombstones:
                      description: Overrides the Pipe's `tombstones` for this sink.
                      enum:
                      - Send
                      - Skip
                      - null
                      type: string
                    when:
                      description: A CEL expression. The sink gets only the records for which it is true.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.http), has(self.sqs), has(self.elasticsearch), has(self.kafka), has(self.postgres), has(self.redshift), has(self.parquet), has(self.jsonLines)].exists_one(isSet, isSet)"
                    message: >-
                      set exactly one of http, sqs, elasticsearch, kafka, postgres, redshift,
                      parquet, jsonLines
                type: array
                minItems: 1
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              source:
                description: What to read.
                properties:
                  connection:
                    description: "One of the chart's connections. Default: `default`."
                    type: string
                  group:
                    description: "The consumer group. Default: the chart's `groupPrefix`, the namespace and the Pipe's name, joined by dots."
                    type: string
                  kafka:
                    description: >-
                      With an address, replaces the connection's `kafka` block. Without one, adds to
                      it.
                    properties:
                      auth:
                        description: SASL authentication. Set one mechanism.
                        properties:
                          aws:
                            description: Amazon MSK IAM, with credentials from the AWS credential chain.
                            properties:
                              region:
                                description: The region to sign for.
                                type: string
                            required:
                            - region
                            type: object
                          oauth:
                            description: SASL OAUTHBEARER, with a token from the client credentials grant.
                            properties:
                              clientAuth:
                                description: "Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`."
                                enum:
                                - Basic
                                - Body
                                type: string
                              clientId:
                                description: The client's id.
                                properties:
                                  configMapKeyRef:
                                    description: A ConfigMap of the resource's own namespace, and the key within it.
                                    properties:
                                      key:
                                        description: The key within the ConfigMap.
                                        type: string
                                      name:
                                        description: The ConfigMap's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  secretKeyRef:
                                    description: A Secret of the resource's own namespace, and the key within it.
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
                                  value:
                                    description: The value itself.
                                    type: string
                                type: object
                              clientSecret:
                                description: The client's secret.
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
                              extensions:
                                additionalProperties:
                                  type: string
                                description: >-
                                  SASL extensions to send with the token, such as Confluent Cloud's
                                  `logicalCluster` and `identityPoolId`. For Kafka only.
                                type: object
                              parameters:
                                additionalProperties:
                                  type: string
                                description: Further parameters of the token request, such as `audience`.
                                type: object
                              scope:
                                description: The scopes to ask for, separated by spaces.
                                type: string
                              tokenUrl:
                                description: The token endpoint.
                                type: string
                            required:
                            - clientId
                            - clientSecret
                            - tokenUrl
                            type: object
                          plain:
                            description: SASL PLAIN.
                            properties:
                              password:
                                description: The user's password.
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
                              username:
                                description: The user's name.
                                properties:
                                  configMapKeyRef:
                                    description: A ConfigMap of the resource's own namespace, and the key within it.
                                    properties:
                                      key:
                                        description: The key within the ConfigMap.
                                        type: string
                                      name:
                                        description: The ConfigMap's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  secretKeyRef:
                                    description: A Secret of the resource's own namespace, and the key within it.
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
                                  value:
                                    description: The value itself.
                                    type: string
                                type: object
                            required:
                            - password
                            - username
                            type: object
                          scramSha256:
                            description: SASL SCRAM-SHA-256.
                            properties:
                              password:
                                description: The user's password.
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
                              username:
                                description: The user's name.
                                properties:
                                  configMapKeyRef:
                                    description: A ConfigMap of the resource's own namespace, and the key within it.
                                    properties:
                                      key:
                                        description: The key within the ConfigMap.
                                        type: string
                                      name:
                                        description: The ConfigMap's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  secretKeyRef:
                                    description: A Secret of the resource's own namespace, and the key within it.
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
                                  value:
                                    description: The value itself.
                                    type: string
                                type: object
                            required:
                            - password
                            - username
                            type: object
                          scramSha512:
                            description: SASL SCRAM-SHA-512.
                            properties:
                              password:
                                description: The user's password.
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
                              username:
                                description: The user's name.
                                properties:
                                  configMapKeyRef:
                                    description: A ConfigMap of the resource's own namespace, and the key within it.
                                    properties:
                                      key:
                                        description: The key within the ConfigMap.
                                        type: string
                                      name:
                                        description: The ConfigMap's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  secretKeyRef:
                                    description: A Secret of the resource's own namespace, and the key within it.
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
                                  value:
                                    description: The value itself.
                                    type: string
                                type: object
                            required:
                            - password
                            - username
                            type: object
                        type: object
                      bootstrapServers:
                        description: >-
                          Brokers as `host:port`, separated by commas. Without them, a Pipe's block adds
                          its `auth`, client certificate and `properties` to the connection's.
                        type: string
                      properties:
                        additionalProperties:
                          type: string
                        description: >-
                          Further librdkafka properties. Those that would break a delivery guarantee,
                          load a library or run a command are refused.
                        type: object
                      tls:
                        description: TLS is on when this or `auth` is set, unless `enabled` is false.
                        properties:
                          ca:
                            description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                            properties:
                              configMapKeyRef:
                                description: A ConfigMap of the resource's own namespace, and the key within it.
                                properties:
                                  key:
                                    description: The key within the ConfigMap.
                                    type: string
                                  name:
                                    description: The ConfigMap's name.
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              secretKeyRef:
                                description: A Secret of the resource's own namespace, and the key within it.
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
                              value:
                                description: The value itself.
                                type: string
                            type: object
                          certificate:
                            description: A PEM client certificate, for mutual TLS.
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
                          enabled:
                            description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                            type: boolean
                          key:
                            description: The client certificate's PEM private key.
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
                        type: object
                    type: object
                  key:
                    description: How keys are decoded.
                    properties:
                      format:
                        description: "`Auto`, the default, detects each key's format and never finds a key bad. `Int` and `Long` read the numbers of Kafka's `IntegerSerializer` and `LongSerializer`."
                        enum:
                        - Auto
                        - Avro
                        - Protobuf
                        - Json
                        - Text
                        - Binary
                        - Int
                        - Long
                        type: string
                    type: object
                  registry:
                    description: >-
                      With an address, replaces the connection's `registry` block. Without one, adds
                      to it.
                    properties:
                      apicurioIds:
                        description: "Which of Apicurio's ids its serializers put in front of a record: `Global` or `Content`. Ids in headers need no setting."
                        enum:
                        - Global
                        - Content
                        - null
                        type: string
                      auth:
                        description: How to authenticate. Set one way.
                        properties:
                          apiKey:
                            description: An Elasticsearch API key, in its encoded form. For Elasticsearch sinks only.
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
                          aws:
                            description: >-
                              AWS Signature Version 4, with credentials from the AWS credential chain. For
                              Elasticsearch sinks only.
                            properties:
                              region:
                                description: The region to sign for.
                                type: string
                            required:
                            - region
                            type: object
                          basic:
                            description: HTTP Basic authentication.
                            properties:
                              password:
                                description: The user's password.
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
                              username:
                                description: The user's name.
                                properties:
                                  configMapKeyRef:
                                    description: A ConfigMap of the resource's own namespace, and the key within it.
                                    properties:
                                      key:
                                        description: The key within the ConfigMap.
                                        type: string
                                      name:
                                        description: The ConfigMap's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  secretKeyRef:
                                    description: A Secret of the resource's own namespace, and the key within it.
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
                                  value:
                                    description: The value itself.
                                    type: string
                                type: object
                            required:
                            - password
                            - username
                            type: object
                          bearer:
                            description: A fixed bearer token.
                            properties:
                              token:
                                description: The token.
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
                            - token
                            type: object
                          oauth:
                            description: A bearer token from the OAuth client credentials grant.
                            properties:
                              clientAuth:
                                description: "Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`."
                                enum:
                                - Basic
                                - Body
                                type: string
                              clientId:
                                description: The client's id.
                                properties:
                                  configMapKeyRef:
                                    description: A ConfigMap of the resource's own namespace, and the key within it.
                                    properties:
                                      key:
                                        description: The key within the ConfigMap.
                                        type: string
                                      name:
                                        description: The ConfigMap's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                  secretKeyRef:
                                    description: A Secret of the resource's own namespace, and the key within it.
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
                                  value:
                                    description: The value itself.
                                    type: string
                                type: object
                              clientSecret:
                                description: The client's secret.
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
                              extensions:
                                additionalProperties:
                                  type: string
                                description: >-
                                  SASL extensions to send with the token, such as Confluent Cloud's
                                  `logicalCluster` and `identityPoolId`. For Kafka only.
                                type: object
                              parameters:
                                additionalProperties:
                                  type: string
                                description: Further parameters of the token request, such as `audience`.
                                type: object
                              scope:
                                description: The scopes to ask for, separated by spaces.
                                type: string
                              tokenUrl:
                                description: The token endpoint.
                                type: string
                            required:
                            - clientId
                            - clientSecret
                            - tokenUrl
                            type: object
                        type: object
                      glue:
                        description: >-
                          AWS Glue Schema Registry, in place of `url`. Its credentials come from the AWS
                          credential chain.
                        properties:
                          endpoint:
                            description: The URL to call in place of the region's own, such as a VPC endpoint's.
                            type: string
                          region:
                            description: The registry's region.
                            type: string
                        required:
                        - region
                        type: object
                      headers:
                        additionalProperties:
                          type: string
                        description: >-
                          Headers to send with each request, such as Confluent Cloud's
                          `target-sr-cluster`. Not for credentials.
                        type: object
                      tls:
                        description: The certificates to trust and to present.
                        properties:
                          ca:
                            description: "PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed."
                            properties:
                              configMapKeyRef:
                                description: A ConfigMap of the resource's own namespace, and the key within it.
                                properties:
                                  key:
                                    description: The key within the ConfigMap.
                                    type: string
                                  name:
                                    description: The ConfigMap's name.
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                              secretKeyRef:
                                description: A Secret of the resource's own namespace, and the key within it.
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
                              value:
                                description: The value itself.
                                type: string
                            type: object
                          certificate:
                            description: A PEM client certificate, for mutual TLS.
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
                          enabled:
                            description: "Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides."
                            type: boolean
                          key:
                            description: The client certificate's PEM private key.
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
                        type: object
                      url:
                        description: >-
                          The base URL. Several, separated by commas, are tried in turn. Without it or
                          `glue`, a Pipe's block adds its other fields to the connection's.
                        type: string
                    type: object
                  startAt:
                    description: "Where to start a topic that the group has never read: `Earliest` (the default), `Latest`, or an RFC 3339 time."
                    type: string
                  startFromGroup:
                    description: >-
                      Copies this group's offsets once, at the first start. The Pipe waits while that
                      group has members or no offsets.
                    type: string
                  topics:
                    description: >-
                      Topic names. One that starts with `^` is a regular expression, which must match
                      a topic's whole name.
                    items:
                      type: string
                    type: array
                    minItems: 1
                  value:
                    description: How values are decoded.
                    properties:
                      fallback:
                        description: >-
                          How to pass on a value that `Auto` cannot name. Without it, such a record is
                          bad.
                        enum:
                        - Text
                        - Binary
                        - null
                        type: string
                      format:
                        description: "`Auto`, the default, detects each record's format. With any other, a record in another format is bad."
                        enum:
                        - Auto
                        - Avro
                        - Protobuf
                        - Json
                        - Text
                        - Binary
                        type: string
                      json:
                        description: Changes how values are written as JSON.
                        properties:
                          bigNumbersAsStrings:
                            description: >-
                              Writes 64-bit integers and decimals as strings, for readers that hold every
                              number as a double.
                            type: boolean
                          canonicalProtobuf:
                            description: "Writes Protobuf as canonical ProtoJSON: camelCase names, 64-bit integers as strings, zero values left out."
                            type: boolean
                          rawLogicalTypes:
                            description: "Writes logical types as their base type: a timestamp as a number, a decimal as base64."
                            type: boolean
                          taggedUnions:
                            description: >-
                              Wraps an Avro union's value in an object that names its branch, as Avro's own
                              JSON encoding does.
                            type: boolean
                        type: object
                      messageType:
                        description: >-
                          The full name of the Protobuf message, for producers that leave the message
                          indexes out.
                        type: string
                      readerSchema:
                        description: >-
                          Reads every record as this schema, so that a producer's change leaves the
                          output's shape alone.
                        properties:
                          subject:
                            description: The registry subject.
                            type: string
                          version:
                            description: The version. Without it, the latest is followed.
                            minimum: 0.0
                            type: integer
                        required:
                        - subject
                        type: object
                      unwrap:
                        description: "`ConnectJson` strips Kafka Connect's `{schema, payload}` envelope. `Debezium` also gives the row in place of the change event, and lets rules see `change`."
                        enum:
                        - ConnectJson
                        - Debezium
                        - null
                        type: string
                      validate:
                        description: Checks records framed with a JSON Schema against that schema.
                        type: boolean
                    type: object
                required:
                - topics
                type: object
              suspend:
                description: Stops the pods and keeps the offsets.
                type: boolean
              tombstones:
                description: >-
                  What to do with records that have no value. They are sent unless this says
                  otherwise.
                enum:
                - Send
                - Skip
                - null
                type: string
            required:
            - sinks
            - source
            type: object
            x-kubernetes-validations:
            - rule: "!has(self.pool) || self.replicas == 1"
              message: "a Pipe in a pool has no replicas of its own: leave them at 1, and scale the PipePool"
          status:
            description: What the Pipe is doing. Counts run from the start of its present pods.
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
                description: "`Ready`, and while they hold, `Reconciling` (a change is under way), `Stalled` (it needs an edit) or `Outdated` (its pods lack a change to the chart)."
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              deadLetters:
                description: Dead letters written.
                minimum: 0.0
                type: integer
              delivered:
                description: Records taken by all their sinks.
                minimum: 0.0
                type: integer
              dropped:
                description: Records dropped by the Pipe's own rules.
                minimum: 0.0
                type: integer
              formats:
                additionalProperties:
                  minimum: 0.0
                  type: integer
                description: Records read, by format.
                type: object
              group:
                description: The consumer group.
                type: string
              history:
                description: What the Pipe has read, kept for when Kafka no longer has its offsets.
                properties:
                  cluster:
                    description: A digest of the cluster's id.
                    type: string
                  group:
                    description: The consumer group that read it.
                    type: string
                  servers:
                    description: The cluster's bootstrap servers.
                    type: string
                  started:
                    description: >-
                      The entries of `source.topics` whose start is fixed. A topic that they select
                      later is read from its first record.
                    items:
                      type: string
                    type: array
                  topics:
                    additionalProperties:
                      type: string
                    description: >-
                      Topics in which the group has had offsets, each with a digest of its id. Status
                      keeps up to 20.
                    type: object
                required:
                - cluster
                - group
                - servers
                type: object
              lag:
                description: >-
                  Offsets not yet settled. Absent while it is not known, as when no pod runs or
                  Kafka does not answer.
                minimum: 0.0
                type: integer
              lastJob:
                description: The Job whose pod last had the injected sidecar.
                type: string
              missedOffsets:
                description: Offsets that retention removed before they were read.
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              pool:
                description: >-
                  The pool that runs the Pipe. After a move, it changes once the new pods have
                  reached Kafka.
                type: string
              quality:
                description: How records fare against each quality rule.
                items:
                  properties:
                    failed:
                      description: Records that failed.
                      minimum: 0.0
                      type: integer
                    name:
                      description: The rule.
                      type: string
                    passRate:
                      description: >-
                        The share that passed, rounded down, such as `99.95%`. Absent before the first
                        record.
                      type: string
                    passed:
                      description: Records that passed.
                      minimum: 0.0
                      type: integer
                  required:
                  - failed
                  - name
                  - passed
                  type: object
                type: array
              rate:
                description: Records settled per second, lately.
                minimum: 0.0
                type: integer
              replicas:
                default: 0
                description: How many pods run the Pipe.
                format: int32
                type: integer
              requests:
                description: The requests that have ended, the oldest first, then those that have not.
                items:
                  properties:
                    digest:
                      description: >-
                        A digest of what it asks for, by which another request under the same id is
                        refused.
                      type: string
                    endedAt:
                      description: When the operator learned that it had ended.
                      format: date-time
                      type: string
                    id:
                      description: The request's id.
                      type: string
                    inherited:
                      description: >-
                        It is pending, and the Pipe was created with it. It may be left from an earlier
                        Pipe, so it is not begun.
                      type: boolean
                    message:
                      description: What was done, or why not.
                      type: string
                    state:
                      description: "How far it has come. One that failed is not tried again: give it a new id."
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                  required:
                  - id
                  - state
                  type: object
                type: array
              selector:
                description: The label selector of the Pipe's own pods, for autoscalers.
                type: string
              stuck:
                description: What holds records up, the oldest first.
                items:
                  properties:
                    class:
                      description: "`BadRecord`, `Outage` or `Misconfiguration`."
                      type: string
                    fix:
                      description: What to change, if anything.
                      type: string
                    message:
                      description: What happened.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    record:
                      description: The record that waits, in the form that a `skip` request takes.
                      properties:
                        offset:
                          description: The record's offset.
                          format: int64
                          type: integer
                        partition:
                          description: The record's partition.
                          format: int32
                          type: integer
                        topic:
                          description: The record's topic.
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                    since:
                      description: When it began.
                      format: date-time
                      type: string
                    sink:
                      description: The sink, if one is the cause.
                      type: string
                  required:
                  - class
                  - message
                  - reason
                  - since
                  type: object
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Pipe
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
    - name: Lag
      type: integer
      jsonPath: .status.lag
      priority: 0
    - name: Rate
      type: integer
      jsonPath: .status.rate
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
