# The chart's defaults, made to fit one small node.
store: {url: s3://quadrat/store, credentialsSecret: s3}
env: {AWS_ENDPOINT_URL: "http://minio:9000"}
tokens: {token: tests-may-write, readToken: tests-may-read, ingestToken: tests-may-ingest}
shard:
  counts: [2]
  antiAffinity: preferred
  resources: &small
    requests: {cpu: 50m}
    limits: {memory: 512Mi}
  cache: {size: 1Gi, storageClass: local}
merge:
  resources: *small
