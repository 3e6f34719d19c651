# For a Prometheus on the Compose file's network. Its container needs the read token in a file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # The alerts look for this job's name.
  - job_name: quadrat
    authorization:
      credentials_file: read-token
    # By name, so that a server that stops shows as down rather than vanishing.
    static_configs:
      - targets:
          - merge-a:7421
          - merge-b:7421
          - shard-0a:7421
          - shard-0b:7421
          - shard-1a:7421
          - shard-1b:7421
          - shard-2a:7421
          - shard-2b:7421
