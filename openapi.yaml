openapi: 3.1.0
info:
  title: riskforest
  description: A patient's relative risk and survival curve, from a survival forest.
  license:
    name: Apache-2.0
    identifier: Apache-2.0
  version: 0.2.0
servers:
- url: .
paths:
  /v1/models/{name}/predict:
    post:
      tags:
      - predictions
      summary: One patient's relative risk and survival curve
      operationId: predict
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: pbc-routine
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PredictRequest'
            example:
              patient:
                age: 58
                albumin:
                  unit: g/dL
                  value: 3.1
                bili: 3.2
                sex: f
              times:
              - 365
              - 1826
        required: true
      responses:
        '200':
          description: The prediction
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Prediction'
        '400':
          description: The body is not JSON
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '408':
          description: The body did not arrive in time
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '409':
          description: '`model_digest` is not that of the model being served'
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '413':
          description: The body or the batch is over its limit
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '415':
          description: The body was not sent as JSON
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '422':
          description: A value, a field or a time is refused; `errors` lists each
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
  /v1/models/{name}/predict-batch:
    post:
      tags:
      - predictions
      summary: Many patients' predictions
      description: Each is what `predict` would give. A refused patient gets an error in its place, and the others are answered.
      operationId: predict_batch
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: pbc-routine
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BatchRequest'
            example:
              patients:
              - age: 58
                albumin:
                  unit: g/dL
                  value: 3.1
                bili: 3.2
                sex: f
              times:
              - 365
              - 1826
        required: true
      responses:
        '200':
          description: A result for each patient
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchResults'
        '400':
          description: The body is not JSON
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '408':
          description: The body did not arrive in time
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '409':
          description: '`model_digest` is not that of the model being served'
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '413':
          description: The body or the batch is over its limit
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '415':
          description: The body was not sent as JSON
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '422':
          description: A value, a field or a time is refused; `errors` lists each
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
  /v1/models/{name}/explain:
    post:
      tags:
      - predictions
      summary: Each field's contribution to one patient's risk
      operationId: explain
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: pbc-routine
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExplainRequest'
            example:
              patient:
                age: 58
                albumin:
                  unit: g/dL
                  value: 3.1
                bili: 3.2
                sex: f
              time: 1826
        required: true
      responses:
        '200':
          description: The explanation
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExplanationAnswer'
        '400':
          description: The body is not JSON
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '408':
          description: The body did not arrive in time
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '409':
          description: '`model_digest` is not that of the model being served'
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '413':
          description: The body or the batch is over its limit
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '415':
          description: The body was not sent as JSON
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '422':
          description: A value, a field or a time is refused; `errors` lists each
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
  /v1/cards/{id}:
    get:
      tags:
      - predictions
      summary: The values behind a card, for ten minutes after it was made
      operationId: card_values
      parameters:
      - name: id
        in: path
        description: The card's `uuid`
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The values
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CardValues'
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
  /v1/models:
    get:
      tags:
      - models
      summary: The models being served
      operationId: list_models
      responses:
        '200':
          description: The models, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelList'
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
  /v1/models/{name}:
    get:
      tags:
      - models
      summary: A model's fields, limits, follow-up and validation figures
      operationId: describe_model
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: pbc-routine
      responses:
        '200':
          description: The model
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Model'
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
  /fhir/RiskAssessment/$predict:
    post:
      tags:
      - fhir
      summary: A RiskAssessment from a patient's chart
      description: 'The body is Parameters: `model` (valueString), `data` (a Bundle) and, if need be, `asOf` (valueDateTime).'
      operationId: fhir_predict
      requestBody:
        content:
          application/fhir+json:
            schema:
              $ref: '#/components/schemas/FhirResource'
            example:
              parameter:
              - name: model
                valueString: pbc-routine
              - name: asOf
                valueDateTime: 2026-12-01
              - name: data
                resource:
                  entry:
                  - resource:
                      birthDate: 1966-12-01
                      gender: female
                      id: example
                      resourceType: Patient
                  - resource:
                      clinicalStatus:
                        coding:
                        - code: active
                          system: http://terminology.hl7.org/CodeSystem/condition-clinical
                      code:
                        coding:
                        - code: '31712002'
                          system: http://snomed.info/sct
                      id: pbc
                      resourceType: Condition
                      subject:
                        reference: Patient/example
                  - resource:
                      code:
                        coding:
                        - code: 14631-6
                          system: http://loinc.org
                      effectiveDateTime: 2026-11-20T09:30:00Z
                      id: bili
                      resourceType: Observation
                      status: final
                      subject:
                        reference: Patient/example
                      valueQuantity:
                        code: umol/L
                        system: http://unitsofmeasure.org
                        value: 54.7328
                  - resource:
                      code:
                        coding:
                        - code: 1751-7
                          system: http://loinc.org
                      effectiveDateTime: 2026-11-20T09:30:00Z
                      id: albumin
                      resourceType: Observation
                      status: final
                      subject:
                        reference: Patient/example
                      valueQuantity:
                        code: g/L
                        system: http://unitsofmeasure.org
                        value: 31
                  - resource:
                      code:
                        coding:
                        - code: 1920-8
                          system: http://loinc.org
                      effectiveDateTime: 2026-11-20T09:30:00Z
                      id: ast
                      resourceType: Observation
                      status: final
                      subject:
                        reference: Patient/example
                      valueQuantity:
                        code: U/L
                        system: http://unitsofmeasure.org
                        value: 140
                  resourceType: Bundle
                  type: collection
              resourceType: Parameters
        required: true
      responses:
        '200':
          description: A RiskAssessment; `probabilityDecimal` is a percentage
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
        default:
          description: An OperationOutcome
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
  /fhir/metadata:
    get:
      tags:
      - fhir
      summary: The FHIR CapabilityStatement
      operationId: fhir_metadata
      responses:
        '200':
          description: A CapabilityStatement
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
        default:
          description: An OperationOutcome
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
      security:
      - {}
  /fhir/OperationDefinition/predict:
    get:
      tags:
      - fhir
      summary: The OperationDefinition of $predict
      operationId: fhir_operation
      responses:
        '200':
          description: An OperationDefinition
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
        default:
          description: An OperationOutcome
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
      security:
      - {}
  /cds-services:
    get:
      tags:
      - cds-hooks
      summary: 'CDS Hooks discovery: one service for each model that has a mapping'
      operationId: discover
      responses:
        '200':
          description: The services, with their prefetch templates
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Services'
        default:
          description: An OperationOutcome
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
  /cds-services/{name}:
    post:
      tags:
      - cds-hooks
      summary: The patient-view hook
      operationId: patient_view
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: pbc-routine
      requestBody:
        description: A CDS Hooks 2.0 call, with every prefetch key
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/HookRequest'
            example:
              context:
                patientId: example
                userId: Practitioner/example
              hook: patient-view
              hookInstance: 0190c3f2-6f3e-7c41-8a55-3b1d2e4f5a60
              prefetch:
                albumin:
                  entry:
                  - resource:
                      code:
                        coding:
                        - code: 1751-7
                          system: http://loinc.org
                      effectiveDateTime: 2026-11-20T09:30:00Z
                      id: albumin
                      resourceType: Observation
                      status: final
                      subject:
                        reference: Patient/example
                      valueQuantity:
                        code: g/L
                        system: http://unitsofmeasure.org
                        value: 31
                  resourceType: Bundle
                  type: searchset
                ast:
                  entry:
                  - resource:
                      code:
                        coding:
                        - code: 1920-8
                          system: http://loinc.org
                      effectiveDateTime: 2026-11-20T09:30:00Z
                      id: ast
                      resourceType: Observation
                      status: final
                      subject:
                        reference: Patient/example
                      valueQuantity:
                        code: U/L
                        system: http://unitsofmeasure.org
                        value: 140
                  resourceType: Bundle
                  type: searchset
                bili:
                  entry:
                  - resource:
                      code:
                        coding:
                        - code: 14631-6
                          system: http://loinc.org
                      effectiveDateTime: 2026-11-20T09:30:00Z
                      id: bili
                      resourceType: Observation
                      status: final
                      subject:
                        reference: Patient/example
                      valueQuantity:
                        code: umol/L
                        system: http://unitsofmeasure.org
                        value: 54.7328
                  resourceType: Bundle
                  type: searchset
                conditions:
                  entry:
                  - resource:
                      clinicalStatus:
                        coding:
                        - code: active
                          system: http://terminology.hl7.org/CodeSystem/condition-clinical
                      code:
                        coding:
                        - code: '31712002'
                          system: http://snomed.info/sct
                      id: pbc
                      resourceType: Condition
                      subject:
                        reference: Patient/example
                  resourceType: Bundle
                  type: searchset
                patient:
                  birthDate: 1966-12-01
                  gender: female
                  id: example
                  resourceType: Patient
                platelet:
                  resourceType: Bundle
                  type: searchset
        required: true
      responses:
        '200':
          description: The cards
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cards'
        '412':
          description: Prefetched data is absent, failed or only one page
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
        default:
          description: An OperationOutcome
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
  /cds-services/{name}/feedback:
    post:
      tags:
      - cds-hooks
      summary: Feedback on cards, which is stored against each card
      operationId: feedback
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: pbc-routine
      requestBody:
        description: CDS Hooks 2.0 feedback
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FeedbackRequest'
            example:
              feedback:
              - card: 00000000-0000-0000-0000-000000000000
                outcome: overridden
                outcomeTimestamp: 2027-01-04T09:30:00Z
        required: true
      responses:
        '200':
          description: It was recorded
        default:
          description: An OperationOutcome
          content:
            application/fhir+json:
              schema:
                $ref: '#/components/schemas/FhirResource'
  /healthz:
    get:
      tags:
      - operation
      summary: The process is alive
      operationId: healthz
      responses:
        '200':
          description: Alive
          content:
            text/plain:
              schema:
                type: string
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
      security:
      - {}
  /readyz:
    get:
      tags:
      - operation
      summary: Predictions can be given
      description: The answer is 503 while the audit log cannot be written.
      operationId: readyz
      responses:
        '200':
          description: Ready
          content:
            text/plain:
              schema:
                type: string
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
      security:
      - {}
  /metrics:
    get:
      tags:
      - operation
      summary: Prometheus metrics
      operationId: metrics
      responses:
        '200':
          description: OpenMetrics text
          content:
            application/openmetrics-text:
              schema:
                type: string
        '401':
          description: The server wants a key or token
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '403':
          description: The key or token is not for this, or a server without access control got a foreign Host or Origin
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '404':
          description: There is no such model
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
        '503':
          description: The server is full, or its audit log cannot be written; see Retry-After
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/ProblemDocument'
components:
  schemas:
    About:
      type: object
      description: What the trainer stated about the model.
      properties:
        competing_outcome:
          type:
          - string
          - 'null'
          description: The competing event, in words.
          default: null
        contact:
          type:
          - string
          - 'null'
          description: Who answers for it.
          default: null
        exclusions:
          type:
          - string
          - 'null'
          description: Whom it must not be used for.
          default: null
        intended_use:
          type:
          - string
          - 'null'
          description: What the model is meant to be used for.
          default: null
        limitations:
          type:
          - string
          - 'null'
          description: What else a user has to know.
          default: null
        outcome:
          type:
          - string
          - 'null'
          description: The event, in words.
          default: null
        population:
          type:
          - string
          - 'null'
          description: Whom the model is for.
          default: null
        time_origin:
          type:
          - string
          - 'null'
          description: When follow-up starts.
          default: null
        time_unit:
          oneOf:
          - $ref: '#/components/schemas/TimeUnit'
            description: The unit of time; without it, nothing claims a unit
          - type: 'null'
          default: null
        title:
          type:
          - string
          - 'null'
          default: null
        version:
          type:
          - string
          - 'null'
          default: null
    BatchRequest:
      type: object
      required:
      - patients
      properties:
        exploratory:
          type:
          - boolean
          - 'null'
        from:
          type:
          - number
          - 'null'
          format: double
          description: Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
        interval:
          type:
          - boolean
          - 'null'
          description: Whether to add 95% intervals.
        model_digest:
          type:
          - string
          - 'null'
        patients:
          type: array
          items:
            $ref: '#/components/schemas/Patient'
          maxItems: 10000
        subject:
          type:
          - string
          - 'null'
          description: One reference for the whole batch.
          example: clinic-list-1
          maxLength: 200
        subjects:
          type:
          - array
          - 'null'
          items:
            type: string
          description: One reference for each patient, in place of `subject`.
          maxItems: 10000
        times:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          example:
          - 365
          - 1826
          maxItems: 1000
          minItems: 1
      additionalProperties: false
    BatchResult:
      oneOf:
      - $ref: '#/components/schemas/Prediction'
      - type: object
        required:
        - error
        properties:
          error:
            $ref: '#/components/schemas/ProblemDocument'
    BatchResults:
      type: object
      required:
      - results
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/BatchResult'
          description: In the order of the patients.
    Calibration:
      type: object
      description: |-
        With R the forest's relative risk, L the patient's trend, C(t) the cohort's Nelson-Aalen curve and F(t) the
        forest's -ln survival plus 0.02 C(t):

        - ln relative risk = `risk_intercept` + `forest` ln R + `trend` L
        - ln H(t) = `curve_intercept` + `curve_power` ln relative risk + `shape` ln (F(t) / R) + `cohort_power` ln C(t)
      required:
      - risk_intercept
      - forest
      - trend
      - curve_intercept
      - curve_power
      - shape
      - cohort_power
      properties:
        cohort_power:
          type: number
          format: double
        curve_intercept:
          type: number
          format: double
        curve_power:
          type: number
          format: double
        forest:
          type: number
          format: double
        risk_intercept:
          type: number
          format: double
        shape:
          type: number
          format: double
          description: 0 is proportional hazards. Neither this nor `cohort_power` is negative, so a curve cannot rise.
        trend:
          type: number
          format: double
    CardValues:
      type: object
      description: What a card was computed from.
      required:
      - model
      - patient
      properties:
        from:
          type:
          - number
          - 'null'
          format: double
        model:
          type: string
        patient:
          $ref: '#/components/schemas/Patient'
    Cards:
      type: object
      required:
      - cards
      properties:
        cards:
          type: array
          items:
            type: object
          description: Empty for a patient whom the model is not for.
    CohortCurve:
      type: object
      description: The cohort's Kaplan-Meier or Aalen-Johansen curves. With delayed entry they are from the first of the times.
      required:
      - time
      - survival
      - risk
      - horizon_survival
      - horizon_risk
      properties:
        horizon_risk:
          type: array
          items:
            type: number
            format: double
        horizon_survival:
          type: array
          items:
            type: number
            format: double
          description: At each of the cohort's `horizons`.
        risk:
          type: array
          items:
            type: number
            format: double
        survival:
          type: array
          items:
            type: number
            format: double
          description: The share with neither the event nor a competing one.
        time:
          type: array
          items:
            type: number
            format: double
    CohortSummary:
      type: object
      description: The training rows.
      required:
      - rows
      - events
      - competing_events
      - weighted
      - held_out_rows
      - digest
      - coding
      - left_out
      - follow_up_end
      - reliable_end
      - horizons
      - at_risk
      properties:
        at_risk:
          type: array
          items:
            $ref: '#/components/schemas/Horizon'
          description: Round times with their numbers at risk, for the axis under a curve.
        clusters:
          type:
          - integer
          - 'null'
          format: int32
          description: The number of clusters that the rows are in, if they are in any.
          minimum: 0
        coding:
          $ref: '#/components/schemas/OutcomeCoding'
        competing_events:
          type: integer
          format: int32
          minimum: 0
        digest:
          type: string
          description: 'A digest of the content of the cohort file: its outcomes and the model''s fields.'
        entry:
          oneOf:
          - $ref: '#/components/schemas/DelayedEntry'
            description: Only for a model with delayed entry, which needs `from`.
          - type: 'null'
        events:
          type: integer
          format: int32
          minimum: 0
        follow_up_end:
          type: number
          format: double
          description: The longest follow-up. A later time is refused.
        held_out_rows:
          type: integer
          format: int32
          description: Rows of the cohort file that were kept out of training.
          minimum: 0
        horizons:
          type: array
          items:
            $ref: '#/components/schemas/Horizon'
          description: Round times at which to report risk.
        left_out:
          type: array
          items:
            $ref: '#/components/schemas/LeftOut'
        median_follow_up:
          type:
          - number
          - 'null'
          format: double
          description: By the reverse Kaplan-Meier method.
        reliable_end:
          type: number
          format: double
          description: The last time with ten patients at risk. A later time gets a warning.
        rows:
          type: integer
          format: int32
          minimum: 0
        weighted:
          type: boolean
    Contribution:
      type: object
      required:
      - field
      - contribution
      properties:
        contribution:
          type: number
          format: double
        field:
          type: string
    Curve:
      type: object
      required:
      - time
      - survival
      - cumulative_hazard
      - risk
      properties:
        competing_risk:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: Only for a model with a competing event. It adds up to 1 with `risk` and `survival`.
        cumulative_hazard:
          type: array
          items:
            type: number
            format: double
          description: That of the event.
        risk:
          type: array
          items:
            type: number
            format: double
          description: The probability of having had the event.
        risk_high:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
        risk_low:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: 'With `interval`: how far `risk` could move with another training cohort of the same size, at 95%.'
        survival:
          type: array
          items:
            type: number
            format: double
          description: The probability of having had neither the event nor a competing one.
        time:
          type: array
          items:
            type: number
            format: double
    DelayedEntry:
      type: object
      required:
      - first
      - reliable_start
      properties:
        first:
          type: number
          format: double
          description: An earlier `from` is refused.
        reliable_start:
          type: number
          format: double
          description: The first time with ten patients under observation. An earlier `from` gets a warning.
    DescribedField:
      allOf:
      - $ref: '#/components/schemas/Field'
      - type: object
        required:
        - share
        properties:
          share:
            type: number
            format: double
            description: The share of the forest's splitting that falls on this field.
    ExplainRequest:
      type: object
      required:
      - patient
      properties:
        exploratory:
          type:
          - boolean
          - 'null'
        from:
          type:
          - number
          - 'null'
          format: double
          description: Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
        model_digest:
          type:
          - string
          - 'null'
        patient:
          $ref: '#/components/schemas/Patient'
        subject:
          type:
          - string
          - 'null'
          example: case-1
          maxLength: 200
        time:
          type:
          - number
          - 'null'
          format: double
          description: In the model's time unit. Without it, the middle one of the model's horizons.
          example: 1826
      additionalProperties: false
    Explanation:
      type: object
      description: One patient's risk at one time, taken apart.
      required:
      - time
      - baseline_risk
      - risk
      - contributions
      - being_measured
      - missing
      - imputed
      - warnings
      properties:
        baseline_risk:
          type: number
          format: double
          description: The risk with nothing known about the patient.
        being_measured:
          type: array
          items:
            $ref: '#/components/schemas/MeasurementContribution'
          description: The fields for which being measured at all says something about risk.
        contributions:
          type: array
          items:
            $ref: '#/components/schemas/Contribution'
          description: One for each field, the largest first. They add up to `risk - baseline_risk`.
        from:
          type:
          - number
          - 'null'
          format: double
          description: As in the request.
        imputed:
          type: array
          items:
            type: string
        missing:
          type: array
          items:
            $ref: '#/components/schemas/Uncertainty'
          description: How far the risk could move were each missing field known, the farthest first.
        risk:
          type: number
          format: double
          description: The risk of the event by `time`, as `predict` gives it.
        time:
          type: number
          format: double
        time_unit:
          oneOf:
          - $ref: '#/components/schemas/TimeUnit'
          - type: 'null'
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
    ExplanationAnswer:
      allOf:
      - $ref: '#/components/schemas/Explanation'
      - type: object
        required:
        - id
        - model
        properties:
          id:
            type: string
            format: uuid
            description: Names this explanation in the audit log.
          model:
            $ref: '#/components/schemas/ModelId'
          subject:
            type:
            - string
            - 'null'
      description: An explanation as callers and the audit log see it.
    FeedbackRequest:
      type: object
      required:
      - feedback
      properties:
        feedback:
          type: array
          items:
            type: object
          description: Each has `card`, `outcome` (accepted or overridden) and `outcomeTimestamp`, and may have `overrideReason`.
          maxItems: 100
    FhirResource:
      type: object
      description: A FHIR R4 resource.
      required:
      - resourceType
      properties:
        resourceType:
          type: string
    Field:
      type: object
      description: One predictor.
      required:
      - name
      - kind
      - required
      - missing_rows
      - levels
      - next_on_scale
      properties:
        example:
          type:
          - string
          - 'null'
          description: This field's value in the calculator's example patient.
        kind:
          $ref: '#/components/schemas/Kind'
        label:
          type:
          - string
          - 'null'
        levels:
          type: array
          items:
            $ref: '#/components/schemas/Level'
          description: |-
            The values that the cohort had; no others are accepted but `next_on_scale`.
            Empty for a numeric field that is not coded.
        limits:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: The lowest and highest value accepted, for a numeric field that is not coded.
        missing_rows:
          type: integer
          format: int32
          description: Rows of the cohort that had no value.
          minimum: 0
        name:
          type: string
          description: The column name, and the key in a patient.
        next_on_scale:
          type: array
          items:
            type: number
            format: double
          description: For a coded field that is a scale, the steps just beyond its `levels`. They are accepted too, with a warning.
        range:
          oneOf:
          - $ref: '#/components/schemas/Range'
            description: The cohort's values, for a numeric field.
          - type: 'null'
        required:
          type: boolean
          description: A patient without this field is refused.
        unit:
          type:
          - string
          - 'null'
        unit_label:
          type:
          - string
          - 'null'
          description: The unit as it is printed, such as 10³/µL for `10*3/uL`.
    ForestKind:
      type: string
      enum:
      - survival
      - relative-risk
    HookRequest:
      type: object
      required:
      - hook
      - hookInstance
      - context
      - prefetch
      properties:
        context:
          type: object
          description: It has `patientId`, and may have `userId` and `encounterId`.
        hook:
          type: string
          description: Always `patient-view`.
        hookInstance:
          type: string
        prefetch:
          type: object
          description: 'Under each key of the service''s templates: a resource, a Bundle, or null if nothing was found.'
    Horizon:
      type: object
      required:
      - time
      - label
      - at_risk
      properties:
        at_risk:
          type: integer
          format: int32
          description: Training patients still followed at that time.
          minimum: 0
        label:
          type: string
          description: Such as "5 years".
        time:
          type: number
          format: double
    HorizonFigures:
      type: object
      required:
      - time
      - label
      - brier
      - brier_no_covariates
      - observed_risk
      - expected_risk
      properties:
        auc:
          type:
          - number
          - 'null'
          format: double
        auc_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
        brier:
          type: number
          format: double
        brier_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
        brier_no_covariates:
          type: number
          format: double
        expected_risk:
          type: number
          format: double
        label:
          type: string
        observed_over_expected:
          type:
          - number
          - 'null'
          format: double
        observed_over_expected_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
        observed_risk:
          type: number
          format: double
          description: The Kaplan-Meier or Aalen-Johansen risk, and the mean predicted risk.
        time:
          type: number
          format: double
    Kind:
      type: string
      enum:
      - numeric
      - ordered
      - unordered
    LeftOut:
      type: object
      description: A column that the model does not use.
      required:
      - name
      - reason
      properties:
        name:
          type: string
        reason:
          $ref: '#/components/schemas/Reason'
    Level:
      type: object
      description: One value of a category or of a coded field.
      required:
      - value
      - rows
      properties:
        label:
          type:
          - string
          - 'null'
          description: A name for people, which is accepted as input too.
        rows:
          type: integer
          format: int32
          description: Rows of the cohort that had this value.
          minimum: 0
        value:
          type: string
    MeasurementContribution:
      type: object
      description: The part of a field's contribution that comes from its having been measured, or not, whatever its value.
      required:
      - field
      - contribution
      properties:
        contribution:
          type: number
          format: double
        field:
          type: string
        measured:
          type:
          - boolean
          - 'null'
          description: Null if the source cannot say.
    MeasurementEffect:
      type: object
      required:
      - field
      - hazard_ratio
      properties:
        field:
          type: string
        hazard_ratio:
          type: number
          format: double
          description: Of a patient who was measured, against one who was not and is otherwise the same.
    Model:
      allOf:
      - $ref: '#/components/schemas/About'
      - type: object
        required:
        - name
        - digest
        - format_version
        - recipe
        - recalibrations
        - has_intervals
        - fields
        - completeness_floor
        - settings
        - cohort
        - cohort_curve
        - being_measured
        - risk_percentiles
        properties:
          being_measured:
            type: array
            items:
              $ref: '#/components/schemas/MeasurementEffect'
            description: The fields for which being measured at all says something about risk.
          calibration:
            oneOf:
            - $ref: '#/components/schemas/Calibration'
            - type: 'null'
          cohort:
            $ref: '#/components/schemas/CohortSummary'
          cohort_curve:
            $ref: '#/components/schemas/CohortCurve'
          completeness_floor:
            type: number
            format: double
            description: A patient less complete than this is refused.
          digest:
            type: string
            description: The SHA-256 of the model file.
          fields:
            type: array
            items:
              $ref: '#/components/schemas/DescribedField'
            description: The most important first.
          format_version:
            type: integer
            format: int32
            minimum: 0
          has_intervals:
            type: boolean
            description: Whether a prediction can have an interval.
          name:
            type: string
          parent:
            type:
            - string
            - 'null'
            description: The digest of the model that this one was recalibrated from.
          recalibrations:
            type: array
            items:
              $ref: '#/components/schemas/Recalibration'
            description: Each recalibration, the earliest first. The last gave `validation`, `cohort_curve` and `risk_percentiles`.
          recipe:
            type: integer
            format: int32
            description: The version of the training method that made the model.
            minimum: 0
          risk_percentiles:
            type: array
            items:
              type: number
              format: double
            description: The 1st to 99th percentiles of relative risk in the training cohort; empty for an uncalibrated model.
          settings:
            $ref: '#/components/schemas/Settings'
          validation:
            oneOf:
            - $ref: '#/components/schemas/Validation'
            - type: 'null'
      description: A model's fields, limits, follow-up and validation figures.
    ModelId:
      type: object
      description: Which model answered.
      required:
      - name
      - digest
      properties:
        digest:
          type: string
          description: The SHA-256 of the model file.
        name:
          type: string
    ModelList:
      type: object
      required:
      - models
      properties:
        models:
          type: array
          items:
            $ref: '#/components/schemas/ModelSummary'
    ModelSummary:
      allOf:
      - $ref: '#/components/schemas/About'
      - type: object
        required:
        - name
        - digest
        properties:
          digest:
            type: string
          name:
            type: string
    OutcomeCoding:
      type: object
      description: How the outcome was written in the cohort file.
      required:
      - time_columns
      - event_column
      - event_values
      - censored_values
      - competing_values
      properties:
        censored_values:
          type: array
          items:
            type: string
        cluster_column:
          type:
          - string
          - 'null'
        competing_values:
          type: array
          items:
            type: string
        entry_column:
          type:
          - string
          - 'null'
        event_column:
          type: string
        event_values:
          type: array
          items:
            type: string
        time_columns:
          type: array
          items:
            type: string
          description: The column of times, or those of the start and end dates.
        weight_column:
          type:
          - string
          - 'null'
    Patient:
      type: object
      description: 'A patient: the model''s field names, each with a value. A field that is absent or null is imputed.'
      additionalProperties:
        $ref: '#/components/schemas/Value'
      propertyNames:
        type: string
      example:
        age: 58
        albumin:
          unit: g/dL
          value: 3.1
        bili: 3.2
        sex: f
    PredictRequest:
      type: object
      required:
      - patient
      properties:
        exploratory:
          type:
          - boolean
          - 'null'
          description: 'A what-if: marked so in the audit log, and left out of the input metrics.'
        from:
          type:
          - number
          - 'null'
          format: double
          description: Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
        interval:
          type:
          - boolean
          - 'null'
          description: Whether to add 95% intervals.
        model_digest:
          type:
          - string
          - 'null'
          description: The answer is 409 unless this model is serving.
        patient:
          $ref: '#/components/schemas/Patient'
        subject:
          type:
          - string
          - 'null'
          description: The caller's own reference, which is echoed and audited.
          example: case-1
          maxLength: 200
        times:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: In the model's time unit. Without them, the curve has up to 100 points.
          example:
          - 365
          - 1826
          maxItems: 1000
          minItems: 1
      additionalProperties: false
    Prediction:
      type: object
      description: One patient's relative risk and survival curve.
      required:
      - id
      - model
      - relative_risk
      - completeness
      - curve
      - imputed
      - warnings
      properties:
        completeness:
          type: number
          format: double
          description: The share of the forest's splitting that falls on the fields given.
        curve:
          $ref: '#/components/schemas/Curve'
        from:
          type:
          - number
          - 'null'
          format: double
          description: As in the request.
        id:
          type: string
          format: uuid
          description: Names this prediction in the audit log.
        imputed:
          type: array
          items:
            type: string
          description: The fields that were missing.
        median_time:
          type:
          - number
          - 'null'
          format: double
          description: When the risk reaches a half; null if it does not within the cohort's follow-up.
        model:
          $ref: '#/components/schemas/ModelId'
        relative_risk:
          type: number
          format: double
          description: The event's hazard ratio against the model's cohort as a whole.
        relative_risk_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: 'With `interval`: the 95% interval of the relative risk.'
        risk_percentile:
          type:
          - integer
          - 'null'
          format: int32
          description: The percentage of the training cohort at lower risk; null for an uncalibrated model.
          minimum: 0
        subject:
          type:
          - string
          - 'null'
          description: The caller's own reference, if one was sent.
        time_unit:
          oneOf:
          - $ref: '#/components/schemas/TimeUnit'
          - type: 'null'
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
    Preset:
      type: string
      enum:
      - paper-2004
      - paper-2011
    Problem:
      type: object
      description: A reason to refuse a patient, or a warning beside an answer.
      required:
      - code
      - message
      properties:
        code:
          type: string
          description: A stable name for the kind of problem.
        field:
          type:
          - string
          - 'null'
        message:
          type: string
    ProblemDocument:
      type: object
      description: An RFC 9457 problem document.
      required:
      - type
      - title
      - status
      - code
      - detail
      - errors
      properties:
        code:
          type: string
          description: A stable name for the kind of problem.
        detail:
          type: string
        errors:
          type: array
          items:
            $ref: '#/components/schemas/Problem'
          description: Every bad field.
        status:
          type: integer
          format: int32
          minimum: 0
        title:
          type: string
        type:
          type: string
          description: Always `about:blank`; `code` tells problems apart.
    Range:
      type: object
      description: The spread of a numeric field in the cohort.
      required:
      - min
      - usual_low
      - median
      - usual_high
      - max
      properties:
        max:
          type: number
          format: double
        median:
          type: number
          format: double
        min:
          type: number
          format: double
        usual_high:
          type: number
          format: double
          description: The 95th percentile.
        usual_low:
          type: number
          format: double
          description: The 5th percentile.
    Reason:
      type: string
      enum:
      - identifier
      - not_chosen
      - unnamed
      - empty
      - constant
    Recalibration:
      type: object
      required:
      - parent
      - data_digest
      - rows
      - events
      - level
      - before
      properties:
        after:
          oneOf:
          - $ref: '#/components/schemas/Validation'
          - type: 'null'
        before:
          $ref: '#/components/schemas/Validation'
          description: The parent's figures at the site, and the cross-validated ones afterwards.
        data_digest:
          type: string
          description: A digest of the site's rows that were used.
        events:
          type: integer
          format: int32
          minimum: 0
        level:
          type: number
          format: double
          description: What the hazard of a patient with the parent's relative risk of 1 was multiplied by.
        parent:
          type: string
        rows:
          type: integer
          format: int32
          minimum: 0
        slope:
          type:
          - number
          - 'null'
          format: double
          description: What ln(relative risk) was multiplied by; null if there were too few events to estimate it.
    Sample:
      type: string
      description: How the rows that were scored relate to those that the model was trained on.
      enum:
      - out_of_bag
      - held_out
      - unverified
      - external
    Services:
      type: object
      required:
      - services
      properties:
        services:
          type: array
          items:
            type: object
    Settings:
      type: object
      description: Every setting, with the defaults filled in.
      required:
      - forest
      - trees
      - seed
      - mtry
      - cuts
      - min_leaf_rows
      - min_leaf_events
      - curve_share
      - force
      - holdout
      - calibrate
      properties:
        calibrate:
          type: boolean
        curve_share:
          type: number
          format: double
          description: The share of a leaf's rows that its curve is made from.
        cuts:
          type: integer
          format: int32
          description: Random cut points for each candidate field; 0 is all.
          minimum: 0
        force:
          type: array
          items:
            type: string
        forest:
          $ref: '#/components/schemas/ForestKind'
        holdout:
          type: number
          format: double
          description: The share of the cohort's rows kept out of training; 0 is none.
        min_leaf_competing_events:
          type:
          - integer
          - 'null'
          format: int32
          description: Only for a model with a competing event, which has a forest of its own.
          minimum: 0
        min_leaf_events:
          type: integer
          format: int32
          minimum: 0
        min_leaf_rows:
          type: integer
          format: int32
          minimum: 0
        mtry:
          type: integer
          format: int32
          description: 'Random fields beside the forced ones: at each node of a survival tree, or in each relative risk tree.'
          minimum: 0
        preset:
          oneOf:
          - $ref: '#/components/schemas/Preset'
          - type: 'null'
        seed:
          type: integer
          format: int64
          description: The master seed of the seed chain.
          minimum: 0
        selected_from:
          type:
          - integer
          - 'null'
          format: int32
          description: The number of fields from which `select` chose these, having seen the training rows.
          minimum: 0
        trees:
          type: integer
          format: int32
          minimum: 0
    TimeUnit:
      type: string
      enum:
      - days
      - weeks
      - months
      - years
    Uncertainty:
      type: object
      description: The lowest and highest risk over the values that a missing field is likely to have in this patient.
      required:
      - field
      - risk_low
      - risk_high
      properties:
        field:
          type: string
        risk_high:
          type: number
          format: double
        risk_low:
          type: number
          format: double
    Validation:
      type: object
      description: A figure is null where the sample is too small for it, and `notes` says so.
      required:
      - sample
      - rows
      - events
      - horizons
      - notes
      properties:
        calibration_slope:
          type:
          - number
          - 'null'
          format: double
          description: The Cox coefficient of ln(relative risk); 1 is ideal, and above 1 the predicted risks lie too close together.
        calibration_slope_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
        concordance:
          type:
          - number
          - 'null'
          format: double
          description: Harrell's concordance of the relative risk.
        concordance_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
        crps:
          type:
          - number
          - 'null'
          format: double
          description: The Brier score's mean from the start of follow-up to `crps_end`.
        crps_end:
          type:
          - number
          - 'null'
          format: double
        crps_no_covariates:
          type:
          - number
          - 'null'
          format: double
        events:
          type: integer
          format: int32
          minimum: 0
        horizons:
          type: array
          items:
            $ref: '#/components/schemas/HorizonFigures'
        notes:
          type: array
          items:
            type: string
        rows:
          type: integer
          format: int32
          minimum: 0
        sample:
          $ref: '#/components/schemas/Sample'
        uno_concordance:
          type:
          - number
          - 'null'
          format: double
          description: Uno's concordance, up to `crps_end`.
        uno_concordance_interval:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
    Value:
      oneOf:
      - type: number
        format: double
      - type: string
      - type: boolean
      - type: 'null'
        default: null
      - type: object
        required:
        - value
        - unit
        properties:
          unit:
            type: string
          value: {}
      - type: object
        required:
        - measured
        properties:
          measured:
            type:
            - boolean
            - 'null'
            description: True if a result exists but cannot be used, and null if nobody knows. The field is imputed.
      description: A number, a level, a flag, a value with its unit, which has to be the field's own, or a gap.
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
security:
- {}
- bearer: []
