name: llmkg

x-vllm: &vllm
  entrypoint: [vllm, serve]
  command:
    - ${LLMKG_MODEL:-HuggingFaceTB/SmolLM3-3B}
    - --max-model-len=${CONTEXT_TOKENS:-8192}
    - --enable-prompt-tokens-details
  environment: &vllm-environment
    VLLM_API_KEY: ${LLMKG_API_KEY:?choose a key for vLLM and put it in docker/.env}
    VLLM_CACHE_ROOT: /models/vllm
    VLLM_NO_USAGE_STATS: "1"
    DO_NOT_TRACK: "1"
    HF_HOME: /models/huggingface
    HF_HUB_DISABLE_TELEMETRY: "1"
    HF_TOKEN:
  networks:
    default:
      aliases: [vllm]
  ports:
    - 127.0.0.1:${MODEL_PORT:-8000}:8000
  volumes:
    - models:/models
  shm_size: 4gb
  healthcheck:
    test:
      - CMD
      - python3
      - -c
      - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/health", timeout=5)
    interval: 15s
    timeout: 10s
    start_period: 30m # The first start downloads the model.
  restart: unless-stopped

services:
  llmkg:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: [doctor, "neo4j://neo4j"]
    environment:
      LLMKG_BASE_URL: http://vllm:8000/v1
      LLMKG_MODEL: ${LLMKG_MODEL:-HuggingFaceTB/SmolLM3-3B}
      LLMKG_API_KEY: ${LLMKG_API_KEY:?choose a key for vLLM and put it in docker/.env}
      LLMKG_TIMEOUT:
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?choose a password for Neo4j and put it in docker/.env}
      HF_TOKEN:
    volumes:
      - workspace:/workspace
      # Not vLLM's volume: that server is root, and would leave folders closed to this user.
      - cache:/cache
      - ${GRAPHS:-../examples}:/graphs:ro
    depends_on:
      neo4j:
        condition: service_healthy
      # At most one of these is in the chosen profile.
      vllm-gpu:
        condition: service_healthy
        required: false
      vllm-cpu:
        condition: service_healthy
        required: false
    healthcheck:
      test: [CMD, llmkg, doctor, "neo4j://neo4j"]
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  neo4j:
    image: neo4j:5.26.30-community
    # The image reads other NEO4J_ variables as settings, so NEO4J_PASSWORD must not be here.
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password for Neo4j and put it in docker/.env}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_server_memory_heap_max__size: ${DATABASE_HEAP:-1G}
      NEO4J_server_memory_pagecache_size: ${DATABASE_PAGE_CACHE:-512M}
    ports:
      - 127.0.0.1:${BROWSER_PORT:-7474}:7474
      - 127.0.0.1:${BOLT_PORT:-7687}:7687
    volumes:
      - database:/data
      - database-logs:/logs
    healthcheck:
      test: [CMD, wget, --quiet, --tries=1, --output-document=/dev/null, "http://127.0.0.1:7474"]
      interval: 10s
      timeout: 5s
      start_period: 3m
    stop_grace_period: 1m # Time for a checkpoint.
    restart: unless-stopped

  vllm-gpu:
    <<: *vllm
    profiles: [gpu]
    image: vllm/vllm-openai:v0.32.0
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  vllm-cpu:
    <<: *vllm
    profiles: [cpu]
    image: vllm/vllm-openai-cpu:v0.32.0
    environment:
      <<: *vllm-environment
      VLLM_CPU_KVCACHE_SPACE: ${CPU_CACHE_GIB:-2}
    cap_add: [SYS_NICE] # To keep memory on the threads' NUMA node.

volumes:
  cache:
  database:
  database-logs:
  models:
  workspace:
