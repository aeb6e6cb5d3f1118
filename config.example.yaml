# Only `source` is required. Values that are not commented out are the defaults, or examples where there is none.
# Any value may use ${NAME}, ${NAME:-default} or ${file:path}. Relative paths start at this file's folder.

source:
  kafka:
    bootstrap_servers: localhost:9092  # or a list
    topics: [payments]                 # one or more

    # Left out, driftd goes back far enough to fill the reference and one window from history.
    # start: earliest                  # or latest, or how far back: 6h, 50000 records

    # group_id: driftd                 # positions are committed here for lag dashboards; give driftd its own
    idle_after: 5s                     # stop waiting for a partition that is read to its end and this quiet
    stale_after: 10m                   # a topic this silent turns its monitors stale

    # tls: true                        # trust the system's authorities, or:
    # tls:
    #   ca_file: ca.pem
    #   cert_file: client.pem          # if the broker asks for a client certificate
    #   key_file: client.key
    #   key_password: ${KEY_PASSWORD}
    #   check_hostname: true
    # sasl:
    #   mechanism: SCRAM-SHA-512       # or SCRAM-SHA-256, PLAIN
    #   username: driftd
    #   password: ${file:/run/secrets/kafka-password}
    # client: confluent-kafka          # reads faster; needs the `fast` extra
    # api_version: "2.3"               # only for a broker whose version cannot be detected

# How messages become rows; docs/formats.md has the rest.
# format: avro                         # json by default; or json-schema, protobuf
# schema_registry: http://localhost:8081
# envelope: debezium

# What normal looks like. Give one of the three.
reference:
  duration: 24h                        # the stream's first hours
  # records: 20000                     # or its first records
  # file: train.parquet                # or a file: CSV, JSON lines or Parquet

window: 1h                             # the longest current window: a duration, or a number of records
# time_field: created_at               # default: the Kafka record's timestamp
allowed_lateness: 30s                  # later records are counted and skipped
false_alarms: 1 per 30d                # for the whole config; or `1 per 100000 records`
min_effect: 0.1                        # smaller changes are exported, and page nobody

# Left out: every usable field, plus one monitor named `joint` for all of them together.
# monitors:
#   - field: amount
#   - field: card.country              # a nested field
#     type: categorical                # numeric, categorical or vector; inferred if left out
#   - name: basket
#     fields: [amount, items]
#   - field: features.*                # a monitor for each field that matches
#   - type: volume                     # traffic that collapses or surges
# exclude: ["*.debug"]
# segment_by: card.country             # also watch each country against its own reference
# new_baseline_on: model_version
# season: 1d                           # compare each moment with the same time of day
# time_zone: Europe/Oslo

alerts:
  - file: events.jsonl                 # one JSON object a line
  # - alertmanager: http://localhost:9093
  # - name: risk-channel               # for a monitor's `alerts`
  #   slack: ${SLACK_WEBHOOK_URL}
  # - webhook: https://example.com/drift
  # - kafka: drift-events

# dead_letter_topic: payments-rejected # keeps rejected messages, with their reasons

# With several topics, what differs from the keys above:
# per_topic:
#   - topic: clicks
#     window: 10m

state_dir: driftd-state                # checkpoints and the token

http:
  listen: 127.0.0.1:10150              # /metrics, /healthz, /readyz, /api/status
  # external_url: https://driftd.example.com  # where links in alerts lead
  # tls: {cert_file: server.pem, key_file: server.key}

seed: 0
