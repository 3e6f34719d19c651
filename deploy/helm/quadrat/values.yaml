# The image that you built from deploy/Dockerfile and pushed. Required.
image: ""
imagePullSecrets: []

store:
  # Give one of these two: s3://BUCKET/PREFIX, or a ReadWriteMany claim that allows hard links.
  # An NFS volume needs `lookupcache=positive` in its `mountOptions`, or servers refuse to start.
  url: ""
  existingClaim: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  credentialsSecret: ""
  # Instead of keys, use the cloud role of the service account or the node.
  instanceCredentials: false

tokens:
  # Give a Secret with the keys `token` and `read-token`, or both values, for the chart to make one.
  existingSecret: ""
  token: ""
  readToken: ""
  # Optional, as is the Secret's key `ingest-token`. It may only add rows to tables that exist.
  ingestToken: ""

tls:
  # A Secret with the keys `tls.crt`, `tls.key` and `ca.crt`, as cert-manager makes. It turns on TLS
  # for every port. The certificate must name the Services NAME and NAME-shards, where NAME is the
  # release's name, followed by `-quadrat` unless it contains `quadrat`.
  existingSecret: ""

# Variables for every server, such as AWS_REGION or QUADRAT_LOG_LEVEL.
env: {}

serviceAccount:
  # For a cloud role that may use the bucket.
  annotations: {}

# On SIGTERM a server takes calls for the delay, while traffic moves, and then has the timeout to end them.
drain:
  delaySeconds: 5
  timeoutSeconds: 30

shard:
  # One set of servers runs for each count. To reshard, go from [3] to [3, 5], and then to [5].
  counts: [3]
  # Servers for each shard.
  replicas: 2
  # Replicas of one shard never share a node. `preferred` lets them, where nodes are too few.
  antiAffinity: required
  # Such as 8GiB. By default a server takes just under half of its memory limit, up to 4GiB.
  memoryBudget: ""
  # The index is mapped from disk, and the pages in use count against the limit. So raise it until
  # queries stay off the disk. Kubernetes requests as much memory as the limit, unless told otherwise.
  resources:
    requests: {cpu: 1}
    limits: {memory: 4Gi}
  cache:
    # Without a persistent volume, every new pod indexes its share of the store again.
    persistent: true
    # To raise it later, see "Larger caches" in docs/operations.md.
    size: 50Gi
    storageClass: ""
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

merge:
  replicas: 2
  antiAffinity: preferred
  memoryBudget: ""
  resources:
    requests: {cpu: 1}
    limits: {memory: 4Gi}
  # Serves PostgreSQL's protocol on port 7432, with the same tokens and TLS as the other ports.
  postgres: true
  service:
    type: ClusterIP
    annotations: {}
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# These need the Prometheus Operator.
monitoring:
  podMonitor: false
  # Use --set-file monitoring.rules=deploy/prometheus/alerts.yaml.
  rules: ""
  # What your Prometheus selects monitors and rules by.
  labels: {}
