# Generated from crds/src by: PENSTOCK_REGENERATE=1 cargo test --workspace --lib generated_files
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schemapolicies.penstock.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: penstock.dev
  names:
    kind: SchemaPolicy
    plural: schemapolicies
    singular: schemapolicy
    categories:
    - penstock
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Registers schemas, and holds back a change that would break a reader.
        properties:
          spec:
            description: |-
              Declares Schema Registry subjects: their schemas, compatibility level, owner and readers.
              Deleting a policy never deletes a subject.
            properties:
              compatibility:
                description: "The level of every subject that sets none of its own. Default: the registry's level is left alone."
                enum:
                - NONE
                - BACKWARD
                - BACKWARD_TRANSITIVE
                - FORWARD
                - FORWARD_TRANSITIVE
                - FULL
                - FULL_TRANSITIVE
                - null
                type: string
              connection:
                description: "The chart connection whose registry holds the subjects. Default: `default`."
                type: string
              consumes:
                description: >-
                  What this team reads of any subject in the registry. The subject's owner cannot
                  remove or retype those fields.
                items:
                  description: An application of this team, and the subject that it reads.
                  properties:
                    contact:
                      description: "How to reach its team. Default: the `contact` of the policy's owner."
                      type: string
                    fields:
                      description: >-
                        The dotted paths that it reads, such as `customer.id`. Removing or retyping one
                        is refused.
                      items:
                        type: string
                      type: array
                    messageType:
                      description: "The Protobuf message that it reads. Default: the subject's `messageType`."
                      type: string
                    name:
                      description: The application's name.
                      type: string
                    subject:
                      description: The subject's name in the registry.
                      minLength: 1
                      type: string
                  required:
                  - name
                  - subject
                  type: object
                maxItems: 1000
                type: array
              importPaths:
                description: |-
                  Folders, relative to the manifest, in which Protobuf imports are found that no subject declares.
                  The cluster refuses them: `penstock render` turns them into `imports`.
                items:
                  type: string
                type: array
                x-kubernetes-validations:
                - message: the cluster cannot read `importPaths`, so apply the output of `penstock render`
                  rule: size(self) == 0
              imports:
                description: >-
                  The files that `penstock render` found in `importPaths`. Unlike a subject, one
                  may be in several policies.
                items:
                  description: Somebody else's Protobuf file, which a subject imports.
                  properties:
                    name:
                      description: "The subject that it is registered under: its import path."
                      minLength: 1
                      type: string
                    references:
                      description: What it imports in turn.
                      items:
                        description: A use of another subject's schema.
                        properties:
                          name:
                            description: "What the schema calls it: an Avro full name, a Protobuf import path or a JSON Schema `$ref`."
                            type: string
                          subject:
                            description: The subject that holds it.
                            type: string
                          version:
                            description: "Pins one version. Default, or -1: the subject's declared schema, or else its latest version."
                            format: int32
                            type: integer
                        required:
                        - name
                        - subject
                        type: object
                      type: array
                    schema:
                      description: The file's text.
                      type: string
                  required:
                  - name
                  - schema
                  type: object
                type: array
              owner:
                description: Who answers for these subjects. A policy without an owner is refused.
                properties:
                  contact:
                    description: "How to reach the team: an address, a channel or a URL."
                    type: string
                  team:
                    description: The team's name.
                    minLength: 1
                    type: string
                required:
                - team
                type: object
              rules:
                description: What the schemas must meet, beyond compatibility.
                properties:
                  requireDocs:
                    default: false
                    description: |-
                      Every record, field and enum needs documentation: `doc` in Avro, a comment in Protobuf,
                      `description` in JSON Schema. Default: false.
                    type: boolean
                type: object
              subjects:
                description: |-
                  The subjects. They are registered in the order of their references, and only if all of them pass.
                  A policy needs at least one of these, or of `consumes`.
                items:
                  description: One subject and its newest schema.
                  properties:
                    compatibility:
                      description: Overrides the policy's level for this subject.
                      enum:
                      - NONE
                      - BACKWARD
                      - BACKWARD_TRANSITIVE
                      - FORWARD
                      - FORWARD_TRANSITIVE
                      - FULL
                      - FULL_TRANSITIVE
                      - null
                      type: string
                    consumers:
                      description: >-
                        The applications that read this schema. Pipes are found by their topics and
                        need no entry.
                      items:
                        description: An application that reads a subject.
                        properties:
                          contact:
                            description: How to reach its team. It is shown when a change would break the application.
                            type: string
                          fields:
                            description: >-
                              The dotted paths that it reads, such as `customer.id`. Removing or retyping one
                              is refused.
                            items:
                              type: string
                            type: array
                          messageType:
                            description: "The Protobuf message that it reads. Default: the subject's `messageType`."
                            type: string
                          name:
                            description: The application's name.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    deprecated:
                      description: >-
                        Marks the subject as on its way out. `penstock check` then lists the readers
                        still on it.
                      properties:
                        replacedBy:
                          description: The subject that readers should move to.
                          type: string
                      type: object
                    messageType:
                      description: |-
                        The Protobuf message that its records are. Default: a guess, from the fields that each reader names.
                        For an Avro IDL file, the type that is registered. Default: its main schema, or its only outermost type.
                      type: string
                    metadata:
                      description: "The metadata of a Confluent data contract. Default: that of the latest version; `{}` removes it."
                      properties:
                        properties:
                          additionalProperties:
                            type: string
                          description: Any names and values.
                          type: object
                        sensitive:
                          description: The properties that the registry stores encrypted.
                          items:
                            type: string
                          type: array
                        tags:
                          additionalProperties:
                            items:
                              type: string
                            type: array
                          description: The tags of each field, by its path.
                          type: object
                      type: object
                    name:
                      description: The subject's name in the registry, such as `orders-value`.
                      minLength: 1
                      type: string
                    producers:
                      description: The applications that write this schema, for the catalog.
                      items:
                        description: An application that writes a subject.
                        properties:
                          contact:
                            description: How to reach its team.
                            type: string
                          name:
                            description: The application's name.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    references:
                      description: >-
                        Other subjects whose types this schema uses. Among declared subjects they are
                        inferred.
                      items:
                        description: A use of another subject's schema.
                        properties:
                          name:
                            description: "What the schema calls it: an Avro full name, a Protobuf import path or a JSON Schema `$ref`."
                            type: string
                          subject:
                            description: The subject that holds it.
                            type: string
                          version:
                            description: "Pins one version. Default, or -1: the subject's declared schema, or else its latest version."
                            format: int32
                            type: integer
                        required:
                        - name
                        - subject
                        type: object
                      type: array
                    ruleSet:
                      description: "The rules of a Confluent data contract. Default: those of the latest version; `{}` removes them."
                      properties:
                        domainRules:
                          description: Rules on a record's fields, such as a condition or field encryption.
                          items:
                            description: One rule of a data contract.
                            properties:
                              disabled:
                                description: "Switches it off. Default: false."
                                type: boolean
                              doc:
                                description: What it is for.
                                type: string
                              expr:
                                description: The executor's expression.
                                type: string
                              kind:
                                description: "Whether it changes a record or tests it. Default: `TRANSFORM`."
                                enum:
                                - TRANSFORM
                                - CONDITION
                                - null
                                type: string
                              mode:
                                description: "When it applies. Default: `WRITEREAD`."
                                enum:
                                - WRITE
                                - READ
                                - WRITEREAD
                                - UPGRADE
                                - DOWNGRADE
                                - UPDOWN
                                - null
                                type: string
                              name:
                                description: Its name, which is unique in its list.
                                type: string
                              onFailure:
                                description: The action after it fails.
                                type: string
                              onSuccess:
                                description: The action after it succeeds.
                                type: string
                              params:
                                additionalProperties:
                                  type: string
                                description: The executor's settings.
                                type: object
                              tags:
                                description: The tags of the fields that it applies to.
                                items:
                                  type: string
                                type: array
                              type:
                                description: Its executor, such as `ENCRYPT` or `CEL`.
                                type: string
                            required:
                            - name
                            - type
                            type: object
                          type: array
                        enableAt:
                          description: "Where the rules are carried out. Default: `ALL`."
                          enum:
                          - ALL
                          - CLIENT
                          - GATEWAY
                          - SERVER
                          - NONE
                          - null
                          type: string
                        encodingRules:
                          description: Rules on a record's encoded bytes.
                          items:
                            description: One rule of a data contract.
                            properties:
                              disabled:
                                description: "Switches it off. Default: false."
                                type: boolean
                              doc:
                                description: What it is for.
                                type: string
                              expr:
                                description: The executor's expression.
                                type: string
                              kind:
                                description: "Whether it changes a record or tests it. Default: `TRANSFORM`."
                                enum:
                                - TRANSFORM
                                - CONDITION
                                - null
                                type: string
                              mode:
                                description: "When it applies. Default: `WRITEREAD`."
                                enum:
                                - WRITE
                                - READ
                                - WRITEREAD
                                - UPGRADE
                                - DOWNGRADE
                                - UPDOWN
                                - null
                                type: string
                              name:
                                description: Its name, which is unique in its list.
                                type: string
                              onFailure:
                                description: The action after it fails.
                                type: string
                              onSuccess:
                                description: The action after it succeeds.
                                type: string
                              params:
                                additionalProperties:
                                  type: string
                                description: The executor's settings.
                                type: object
                              tags:
                                description: The tags of the fields that it applies to.
                                items:
                                  type: string
                                type: array
                              type:
                                description: Its executor, such as `ENCRYPT` or `CEL`.
                                type: string
                            required:
                            - name
                            - type
                            type: object
                          type: array
                        migrationRules:
                          description: Rules that turn a record of one version into another.
                          items:
                            description: One rule of a data contract.
                            properties:
                              disabled:
                                description: "Switches it off. Default: false."
                                type: boolean
                              doc:
                                description: What it is for.
                                type: string
                              expr:
                                description: The executor's expression.
                                type: string
                              kind:
                                description: "Whether it changes a record or tests it. Default: `TRANSFORM`."
                                enum:
                                - TRANSFORM
                                - CONDITION
                                - null
                                type: string
                              mode:
                                description: "When it applies. Default: `WRITEREAD`."
                                enum:
                                - WRITE
                                - READ
                                - WRITEREAD
                                - UPGRADE
                                - DOWNGRADE
                                - UPDOWN
                                - null
                                type: string
                              name:
                                description: Its name, which is unique in its list.
                                type: string
                              onFailure:
                                description: The action after it fails.
                                type: string
                              onSuccess:
                                description: The action after it succeeds.
                                type: string
                              params:
                                additionalProperties:
                                  type: string
                                description: The executor's settings.
                                type: object
                              tags:
                                description: The tags of the fields that it applies to.
                                items:
                                  type: string
                                type: array
                              type:
                                description: Its executor, such as `ENCRYPT` or `CEL`.
                                type: string
                            required:
                            - name
                            - type
                            type: object
                          type: array
                      type: object
                    schema:
                      description: The schema's text.
                      type: string
                    schemaFile:
                      description: |-
                        A file, relative to the manifest, in place of `schema`: `.avsc`, `.avro`, `.avdl`, `.proto`, `.json` or `.yaml`.
                        The cluster refuses it: `penstock render` inlines the file.
                      type: string
                    topics:
                      description: "The topics that carry this schema. Default: the name less `-value` or `-key`, if it ends so."
                      items:
                        type: string
                      type: array
                    type:
                      description: "The schema's language. Default: by the extension of `schemaFile`, or else `AVRO`."
                      enum:
                      - AVRO
                      - PROTOBUF
                      - JSON
                      - null
                      type: string
                    waivers:
                      description: >-
                        Changes that a registry passes, that Penstock refuses, and that the owner
                        accepts.
                      items:
                        description: >-
                          Accepts one change. It never overrides the compatibility level, nor the removal
                          of a field that is read.
                        properties:
                          change:
                            description: The kind of change, as `penstock check` names it.
                            enum:
                            - DecimalScale
                            - TimeUnit
                            - LogicalType
                            - FieldRenamed
                            - FieldRenumbered
                            - FieldRetyped
                            - NumberReused
                            - KeySchema
                            - IntegerRange
                            - SymbolRemoved
                            - SymbolAdded
                            - OlderRecords
                            - SchemaMismatch
                            - UnknownChange
                            type: string
                          field:
                            description: >-
                              The field, as `penstock check` names it, or a pattern in which `*` stands for
                              any text. `KeySchema` takes none.
                            type: string
                          reason:
                            description: Why the change is safe, for whoever reviews it.
                            minLength: 1
                            type: string
                        required:
                        - change
                        - reason
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: >-
                      a subject needs `schema`; the cluster cannot read `schemaFile`, so apply the
                      output of `penstock render`
                    rule: has(self.schema) && !has(self.schemaFile)
                maxItems: 1000
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            type: object
          status:
            description: What the registry holds for the policy.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                description: "`Ready` is true once the registry holds every subject as declared."
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              subjects:
                description: One entry for each declared subject.
                items:
                  description: One subject as the registry holds it.
                  properties:
                    id:
                      description: The schema id of its latest version.
                      minimum: 0.0
                      type: integer
                    message:
                      description: What is wrong, and how to mend it.
                      type: string
                    name:
                      description: The subject's name.
                      type: string
                    readers:
                      description: The Pipes and declared consumers that read it.
                      items:
                        type: string
                      type: array
                    reason:
                      description: Why the declared schema is refused or held, if it is.
                      type: string
                    version:
                      description: Its latest version.
                      minimum: 0.0
                      type: integer
                  required:
                  - name
                  type: object
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: SchemaPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Owner
      type: string
      jsonPath: .spec.owner.team
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
