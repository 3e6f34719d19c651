# Three shards of two replicas, and two merge servers, on one machine: see docs/operations.md.
name: quadrat

x-environment: &environment
  QUADRAT_TOKEN: ${QUADRAT_TOKEN:?set it to a long random secret}
  QUADRAT_READ_TOKEN: ${QUADRAT_READ_TOKEN:?set it to another long random secret}
  QUADRAT_STORE: ${QUADRAT_STORE:-/store}
  QUADRAT_LISTEN: 0.0.0.0:7420
  QUADRAT_HTTP: 0.0.0.0:7421
  QUADRAT_LOG_FORMAT: json
  QUADRAT_DRAIN_DELAY: 2s
  QUADRAT_DRAIN_TIMEOUT: 30s
  # The rest are passed on only if they are set.
  QUADRAT_MEMORY_BUDGET:
  # For an s3:// store.
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_REGION:
  AWS_ENDPOINT_URL:
  QUADRAT_INSTANCE_CREDENTIALS:

x-server: &server
  image: ${QUADRAT_IMAGE:-quadrat}
  restart: unless-stopped
  # Without a limit, each of the eight servers would take its budget from the whole machine.
  mem_limit: ${QUADRAT_MEMORY_LIMIT:-2g}
  # Longer than the drain's delay and timeout together.
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, quadrat, health]
    interval: 5s
    timeout: 5s
    # A shard server with an empty cache first indexes its share of the store.
    start_period: 1h
  logging:
    driver: local

x-shard-environment: &shard-environment
  <<: *environment
  QUADRAT_SHARDS: 3
  QUADRAT_CACHE: /cache

# Each replica is a service, since Compose replaces all the containers of one service at once.
x-shard: &shard
  <<: *server
  command: [shard-server]
  networks:
    default:
      aliases: [shards]

x-merge: &merge
  <<: *server
  command: [merge-server]
  environment:
    <<: *environment
    QUADRAT_SHARD_SERVERS: shards:7420
    QUADRAT_POSTGRES: 0.0.0.0:7432
    QUADRAT_INGEST_TOKEN:
  volumes: ["store:/store"]
  networks:
    default:
      aliases: [merge]

services:
  merge-a:
    <<: *merge
    ports:
      - ${QUADRAT_PUBLISH:-127.0.0.1}:7420:7420
      - ${QUADRAT_PUBLISH:-127.0.0.1}:7421:7421
      - ${QUADRAT_PUBLISH:-127.0.0.1}:7432:7432
  merge-b:
    <<: *merge
    ports:
      - ${QUADRAT_PUBLISH:-127.0.0.1}:7430:7420
      - ${QUADRAT_PUBLISH:-127.0.0.1}:7431:7421
      - ${QUADRAT_PUBLISH:-127.0.0.1}:7433:7432
  shard-0a:
    <<: *shard
    environment: {<<: *shard-environment, QUADRAT_SHARD: 0}
    volumes: ["store:/store", "cache-0a:/cache"]
  shard-0b:
    <<: *shard
    environment: {<<: *shard-environment, QUADRAT_SHARD: 0}
    volumes: ["store:/store", "cache-0b:/cache"]
  shard-1a:
    <<: *shard
    environment: {<<: *shard-environment, QUADRAT_SHARD: 1}
    volumes: ["store:/store", "cache-1a:/cache"]
  shard-1b:
    <<: *shard
    environment: {<<: *shard-environment, QUADRAT_SHARD: 1}
    volumes: ["store:/store", "cache-1b:/cache"]
  shard-2a:
    <<: *shard
    environment: {<<: *shard-environment, QUADRAT_SHARD: 2}
    volumes: ["store:/store", "cache-2a:/cache"]
  shard-2b:
    <<: *shard
    environment: {<<: *shard-environment, QUADRAT_SHARD: 2}
    volumes: ["store:/store", "cache-2b:/cache"]

volumes:
  store:
  cache-0a:
  cache-0b:
  cache-1a:
  cache-1b:
  cache-2a:
  cache-2b:
