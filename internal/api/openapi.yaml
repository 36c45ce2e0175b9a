openapi: 3.1.0
info:
  title: Tailrace
  version: "1"
  description: |
    The interface of one running process. Within version 1, routes and keys are only added, so ignore keys that
    you do not know. A request's body may have 1 MiB.

    A node of a cluster answers for all nodes, and passes each command to the one that runs its changefeed. With the
    header `Tailrace-Node: NAME`, which nodes use among themselves, it answers for itself alone.
servers:
  - url: http://127.0.0.1:8300
security:
  - token: []
  - {}

paths:
  /api/v1/status:
    get:
      operationId: getStatus
      summary: Every table of every changefeed
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/wait:
    get:
      operationId: wait
      summary: The status, once every table is copied and holds all that was committed before the request
      description: It has no time limit of its own, and waits through errors and pauses.
      parameters:
        - {name: configuration, in: query, description: "With Tailrace-Node: first wait until the node runs the configuration with this digest.", schema: {type: string}}
        - {name: give_up, in: query, description: "With Tailrace-Node: answer 409 once only stopped or paused tables are left.", schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/summary:
    get:
      operationId: getSummary
      summary: The totals of each changefeed, and the use of memory and disk
      responses:
        "200":
          description: The summary. Its size does not grow with the tables.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Summary"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/tables:
    get:
      operationId: listTables
      summary: A page of tables, in the order of their states and then of their names
      parameters:
        - {name: changefeed, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - {name: search, in: query, description: "A part of db.table, in any case.", schema: {type: string}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 2147483647, default: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                required: [total, tables]
                properties:
                  total: {type: integer, description: "How many tables match, on all pages."}
                  tables: {type: array, items: {$ref: "#/components/schemas/TableRow"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/history:
    get:
      operationId: getHistory
      summary: Lag, throughput and memory of the process over the last hour
      parameters:
        - {name: after, in: query, description: "Only later samples, in Unix milliseconds.", schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: Samples, oldest first. They are 2 s apart, and up to 30 s with very many tables.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Sample"}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/pauses:
    get:
      operationId: listPauses
      summary: All that is paused
      responses:
        "200":
          description: Changefeeds that are paused whole, and the paused tables of the others.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Subject"}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v1/pause:
    post:
      operationId: pause
      summary: Stop delivering a changefeed or a table, through restarts too
      description: It answers once no write is under way. After 30 s it answers 409, and the pause holds all the same.
      requestBody: {$ref: "#/components/requestBodies/Subject"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/resume:
    post:
      operationId: resume
      summary: End the pause of a table, or all pauses of a changefeed
      requestBody: {$ref: "#/components/requestBodies/Subject"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/resync:
    post:
      operationId: resync
      summary: Copy a changefeed or a table again
      description: It answers once the sink has stored the request.
      requestBody: {$ref: "#/components/requestBodies/Subject"}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/skip:
    post:
      operationId: skip
      summary: Pass over the one change that a table is stuck on
      description: The subject must name a table.
      requestBody: {$ref: "#/components/requestBodies/Subject"}
      responses:
        "200":
          description: What was passed over.
          content:
            application/json:
              schema:
                type: object
                required: [table, kind, position, cause, file]
                properties:
                  table: {type: string}
                  kind: {enum: [insert, update, delete, ddl, unreadable]}
                  position: {type: string}
                  cause: {type: string}
                  file: {type: string, description: The dead-letter file that now holds the change.}
                  node: {type: string, description: "In a cluster, the node that has the file."}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/approve:
    post:
      operationId: approve
      summary: Let through the DDL, or the new tables, that wait for approval
      description: Without a table, it approves all that the changefeed's tables wait for at that moment.
      requestBody: {$ref: "#/components/requestBodies/Subject"}
      responses:
        "200":
          description: What was let through.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [table, reason]
                  properties:
                    table: {type: string}
                    reason: {type: string, description: Why it waited.}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/verify:
    post:
      operationId: verify
      summary: Compare a changefeed's MySQL target with its source, and mend it on request
      description: The work ends when the caller goes. A changefeed takes one verify or cutover at a time.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [changefeed]
              additionalProperties: false
              properties:
                changefeed: {type: string}
                tables: {type: array, items: {type: string}, description: Patterns that narrow down the changefeed's own.}
                repair: {type: boolean}
                rows_per_second: {type: integer, minimum: 0, description: Zero is no limit.}
                patience_seconds: {type: number, minimum: 0, default: 60}
                max_shown: {type: integer, minimum: 0, default: 100}
      responses:
        "200":
          description: One object a line. The last has done or error. Done does not mean equal; each table's result says that.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  done: {const: true}
                  error: {type: string}
                  event:
                    type: object
                    properties:
                      progress:
                        type: object
                        required: [table, rows, rows_estimated]
                        properties:
                          table: {type: string}
                          rows: {type: integer}
                          rows_estimated: {type: integer}
                      difference:
                        type: object
                        required: [table, kind]
                        properties:
                          table: {type: string}
                          kind: {enum: [missing, extra, changed, definition]}
                          key: {type: string, description: "Such as id=7; of a keyless table, every column."}
                          count: {type: integer, description: "How many such rows, if several."}
                          columns: {type: array, items: {type: string}}
                          detail: {type: string, description: Of a definition.}
                          repaired: {type: boolean}
                      result:
                        type: object
                        required: [table, outcome, rows, rows_differing, rows_repaired]
                        properties:
                          table: {type: string}
                          outcome: {enum: [equal, repaired, differs, unsettled]}
                          rows: {type: integer}
                          rows_differing: {type: integer}
                          rows_repaired: {type: integer}
                          notes: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/cutover:
    post:
      operationId: cutover
      summary: End a changefeed for good, once its tables have stopped changing
      description: It is safe to interrupt and to repeat. Only the command writes the files of views, triggers, routines and events.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [changefeed]
              additionalProperties: false
              properties:
                changefeed: {type: string}
                quiet_period_seconds: {type: number, minimum: 0, default: 3}
      responses:
        "200":
          description: One object a line. The last has done or error.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  done: {const: true}
                  error: {type: string}
                  event:
                    type: object
                    properties:
                      step:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          done: {type: integer}
                          total: {type: integer}
                      result:
                        type: object
                        required: [at, repeated, counters_raised, source_position]
                        properties:
                          at: {type: string, format: date-time}
                          repeated: {type: boolean, description: An earlier call ended the changefeed.}
                          counters_raised: {type: integer}
                          source_position: {type: string}
                          target_position: {type: string, description: Absent if the target keeps no binlog.}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/reload:
    post:
      operationId: reload
      summary: Read the configuration file again, and apply it wholly or not at all
      responses:
        "200":
          description: What changed.
          content:
            application/json:
              schema:
                type: object
                required: [file, changes]
                properties:
                  file: {type: string}
                  changes: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v1/openapi.yaml:
    get:
      operationId: getSpecification
      summary: This file
      security: []
      responses:
        "200": {description: The file., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers, whatever its sources and sinks do
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Refusal"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether every changefeed has its checkpoints and reads the log
      description: If not, it answers 503. Single tables that fail, lag or are being copied do not count, nor does a changefeed that was cut over. A node of a cluster is ready once it has joined.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /debug/pprof/:
    get:
      operationId: listProfiles
      summary: The list of Go's profiles, if api.pprof is true
      responses:
        "200": {description: The list., content: {text/html: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /debug/pprof/{name}:
    get:
      operationId: getProfile
      summary: One of Go's profiles, if api.pprof is true
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: heap}
        - {name: seconds, in: query, schema: {type: integer}}
      responses:
        "200": {description: The profile., content: {application/octet-stream: {}, text/plain: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /:
    get:
      operationId: getDashboard
      summary: The dashboard, which holds no data and asks for the token itself
      security: []
      responses:
        "200": {description: The page., content: {text/html: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /assets/{name}:
    get:
      operationId: getAsset
      summary: A file of the dashboard
      security: []
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: main.js}
      responses:
        "200": {description: The file., content: {text/javascript: {}, text/css: {}, image/svg+xml: {}}}
        "404": {description: There is no such file., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The configuration's api.token. A process on loopback may have none.

  requestBodies:
    Subject:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Subject"}

  responses:
    Status:
      description: The status, in the order of the names.
      content:
        application/json:
          schema:
            type: object
            required: [changefeeds]
            properties:
              changefeeds: {type: array, items: {$ref: "#/components/schemas/Changefeed"}}
              cluster: {$ref: "#/components/schemas/Cluster"}
    Done:
      description: It is done, to this subject.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Subject"}
    Healthy:
      description: It is.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {const: ok}
    Refusal:
      description: |
        400: a malformed body or parameter. 401: a missing or wrong token. 403: a wrong Host, or another site's page.
        404, 405: no such route. 409: the command failed. 413: the body is too large. 421: not the node of Tailrace-Node, or not its changefeed. 422: a wrong name or
        configuration. 503: not ready, or shutting down.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string, description: "Cause and remedy, for people."}

  schemas:
    Subject:
      type: object
      required: [changefeed]
      additionalProperties: false
      properties:
        changefeed: {type: string}
        table: {type: string, minLength: 1, description: "A table's name or quoted_name. Without it, the whole changefeed."}
    State:
      type: string
      enum: [stopped, failing, retrying, paused, copying, indexing, catching-up, queued, waiting, replicating]
    Carries:
      type: object
      description: What a changefeed carries where. It holds no login and no path.
      required: [from, to, tables]
      properties:
        from: {type: string, description: "Such as mysql://db1:3306."}
        to: {type: string}
        tables: {type: array, items: {type: string}, description: The patterns.}
    Cluster:
      type: object
      description: The cluster as one node sees it. A process that runs alone has none.
      required: [node, nodes]
      properties:
        node: {type: string, description: The one that answers.}
        leader: {type: string}
        error: {type: string, description: "Why the node takes no part, so that the rest may be out of date."}
        nodes:
          type: array
          items:
            type: object
            required: [name, url, version, changefeeds]
            properties:
              name: {type: string}
              url: {type: string}
              version: {type: string}
              changefeeds: {type: array, items: {type: string}}
              differences: {type: array, items: {type: string}, description: How its configuration departs from the one in force.}
              error: {type: string, description: Why it did not answer.}
    Changefeed:
      type: object
      required: [name, carries, cut_over, paused, tables]
      properties:
        name: {type: string}
        node: {type: string, description: "In a cluster, the one that has it."}
        carries: {$ref: "#/components/schemas/Carries"}
        cut_over: {type: boolean, description: "It has ended for good, which error tells of, and is no fault."}
        paused: {type: boolean, description: As a whole.}
        error: {type: string, description: Of the whole changefeed.}
        tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
    Table:
      type: object
      required: [name, state, lag_seconds, rows_per_second, backlog_bytes, rows_copied]
      properties:
        name: {type: string, description: db.table}
        state: {$ref: "#/components/schemas/State"}
        error: {type: string, description: It stays until the table recovers.}
        remedy: {type: string}
        lag_seconds: {type: number, description: The age of the oldest change that may be undelivered.}
        rows_per_second: {type: number, description: "Lately, from the stream and the copy."}
        backlog_bytes: {type: integer, description: Changes that are read and not yet delivered.}
        rows_copied: {type: integer}
        rows_estimated: {type: integer, description: "The source's estimate, during a copy."}
        copy_seconds_left: {type: number}
    TableRow:
      allOf:
        - $ref: "#/components/schemas/Table"
      type: object
      required: [changefeed, quoted_name, paused]
      properties:
        changefeed: {type: string}
        quoted_name: {type: string, description: "`db`.`table`, which no dot makes ambiguous."}
        paused: {type: boolean, description: "By itself, and not with its group or changefeed."}
    Summary:
      type: object
      required: [version, changefeeds, memory, disk]
      properties:
        version: {type: string}
        changefeeds: {type: array, items: {$ref: "#/components/schemas/ChangefeedSummary"}}
        cluster: {$ref: "#/components/schemas/Cluster"}
        memory:
          type: object
          required: [process_bytes, buffered_bytes, quota_bytes]
          properties:
            process_bytes: {type: integer, description: All that the process holds but its own code.}
            buffered_bytes: {type: integer, description: What counts against the quota.}
            quota_bytes: {type: integer}
        disk:
          type: object
          required: [used_bytes]
          properties:
            used_bytes: {type: integer}
            quota_bytes: {type: integer}
            available_bytes: {type: integer, description: "On the file system of data-dir; in a cluster, on the fullest."}
    ChangefeedSummary:
      type: object
      required: [name, source, sink, carries, running, cut_over, paused, tables, lag_seconds, rows_per_second, backlog_bytes, rows_delivered, rows_copied, failures]
      properties:
        name: {type: string}
        node: {type: string, description: "In a cluster, the one that has it."}
        source: {type: string}
        sink: {type: string, description: The scheme of its URI.}
        carries: {$ref: "#/components/schemas/Carries"}
        running: {type: boolean, description: It has its checkpoints and reads the log.}
        cut_over: {type: boolean, description: "It has ended for good, which error tells of, and is no fault."}
        paused: {type: boolean}
        error: {type: string}
        tables:
          type: object
          description: How many tables are in each state that has any.
          propertyNames: {$ref: "#/components/schemas/State"}
          additionalProperties: {type: integer}
        lag_seconds: {type: number, description: Of the slowest table.}
        rows_per_second: {type: number}
        backlog_bytes: {type: integer}
        rows_delivered: {type: integer, description: "Row changes, since the changefeed started in this process."}
        rows_copied: {type: integer}
        failures: {type: integer}
    Sample:
      type: object
      required: [time, lag_seconds, rows_delivered_per_second, rows_copied_per_second, process_bytes, buffered_bytes]
      properties:
        time: {type: integer, description: Unix milliseconds.}
        lag_seconds: {type: number}
        rows_delivered_per_second: {type: number, description: "Row changes, since the sample before."}
        rows_copied_per_second: {type: number}
        process_bytes: {type: integer}
        buffered_bytes: {type: integer}
