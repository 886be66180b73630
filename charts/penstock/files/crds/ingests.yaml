# Generated from crds/src by: PENSTOCK_REGENERATE=1 cargo test --workspace --lib generated_files
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingests.penstock.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: penstock.dev
  names:
    kind: Ingest
    plural: ingests
    singular: ingest
    categories:
    - penstock
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Takes JSON from apps over HTTP or TCP, and writes it to Kafka as records that
          fit their schema.
        properties:
          spec:
            description: >-
              Takes JSON from apps over HTTP or TCP, and writes it to Kafka as records that
              fit their schema.
            properties:
              auth:
                description: Who may write. Set `tokens` or `anonymous`.
                properties:
                  anonymous:
                    description: Lets in anybody who can reach the Ingest.
                    type: boolean
                  tokens:
                    description: >-
                      A client must present one of these. A changed Secret takes effect with no
                      restart.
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
                type: object
              connection:
                description: "One of the chart's connections. Default: `default`."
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
                description: Keys for the rules' `hmac`, by name. Each has at least 16 bytes.
                type: object
              http:
                description: Settings of the HTTP port, which is always served.
                properties:
                  corsOrigins:
                    description: "The origins whose pages may post, such as `https://shop.example`, or `*` for any. Default: none."
                    items:
                      type: string
                    type: array
                type: object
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
              memoryBudget:
                description: "The most memory that records may take up in one replica. Default: 32Mi."
                pattern: ^[0-9]{1,9}(Gi|Mi|Ki|B)$
                type: string
              pod:
                description: Settings of the Ingest's pods.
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
              replicas:
                description: "How many pods serve. Default: 1."
                format: int32
                type: integer
                default: 1
                minimum: 0
              tcp:
                description: "Write `tcp: {}` to take lines of JSON on a second port."
                type: object
              tls:
                description: Serves HTTP and TCP over TLS.
                properties:
                  certificate:
                    description: The PEM certificate, then its chain.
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
                  key:
                    description: The certificate's PEM private key.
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
                - certificate
                - key
                type: object
              topics:
                description: The topics that can be written. They must exist.
                items:
                  properties:
                    filter:
                      description: >-
                        A CEL expression. Records for which it is false are accepted, counted and not
                        written.
                      type: string
                    keyExpression:
                      description: A CEL expression that gives the record's key. Without it, records have none.
                      type: string
                    map:
                      description: Steps that shape what is written, in order.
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
                      type: array
                    name:
                      description: The topic's name.
                      type: string
                    quality:
                      description: "Expectations of each record. Here `onFailure: DeadLetter` hands the record back: its request is refused."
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
                      type: array
                    schema:
                      description: >-
                        Encodes each record with a registered schema, in Confluent's framing. Without
                        it, records are plain JSON.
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
                  required:
                  - name
                  type: object
                type: array
                minItems: 1
                maxItems: 100
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            required:
            - auth
            - topics
            type: object
          status:
            description: What the Ingest is doing. Counts run from the start of its present pods.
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
                description: "`Ready`, and while they hold, `Reconciling` (a change is under way) or `Stalled` (it needs an edit)."
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              delivered:
                description: Records written to Kafka.
                minimum: 0.0
                type: integer
              dropped:
                description: Records dropped by the Ingest's own rules.
                minimum: 0.0
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              quality:
                description: How records fare against each quality rule, named `TOPIC/RULE`.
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
                description: Records accepted per second, over the last minute.
                minimum: 0.0
                type: integer
              refused:
                description: >-
                  The share of the last minute's requests that was refused, rounded up, such as
                  `3%`. Absent if there was none.
                type: string
              replicas:
                default: 0
                description: How many pods run the Ingest.
                format: int32
                type: integer
              selector:
                description: The label selector of its pods, for autoscalers.
                type: string
              stuck:
                description: What keeps records from being taken, the oldest first.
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
        title: Ingest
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
    - name: Rate
      type: integer
      jsonPath: .status.rate
      priority: 0
    - name: Refused
      type: string
      jsonPath: .status.refused
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
