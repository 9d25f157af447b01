# UNBRAID_API_KEY=... docker compose up --build
# On a GPU, add: --profile gpu --scale worker=0
# With a local language model, add: --profile llm
name: unbraid

x-unbraid: &unbraid
  build:
    context: .
    dockerfile: docker/Dockerfile
    args: &arguments
      EXTRAS: "[${UNBRAID_EXTRAS:-accurate}]"
  user: "10001"
  init: true
  restart: unless-stopped
  # Long enough to answer the requests in flight, and to have deleted text rewritten out of Redis's file.
  stop_grace_period: 70s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis:
      condition: service_healthy

x-environment: &environment
  UNBRAID_REDIS_URL: redis://redis:6379
  UNBRAID_MODEL: ${UNBRAID_MODEL:-default}

services:
  redis:
    image: redis:7.4-alpine
    user: redis
    restart: unless-stopped
    command: >-
      redis-server --appendonly yes --appendfsync always --save ""
      --maxmemory-policy noeviction --slowlog-log-slower-than -1
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

  api:
    <<: *unbraid
    command: ["serve", "--workers", "0"]
    environment:
      <<: *environment
      UNBRAID_API_PROCESSES: ${UNBRAID_API_PROCESSES:-1}
      # Without a key it refuses to start, and says so.
      UNBRAID_API_KEY: ${UNBRAID_API_KEY:-}
      UNBRAID_REVIEW_METRICS: /data/review.prom
    volumes: ["index:/data"]
    ports: ["${UNBRAID_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s

  worker:
    <<: *unbraid
    command: ["worker"]
    environment: *environment
    volumes: ["downloads:/home/unbraid/.cache"]

  gpu-worker:
    <<: *unbraid
    profiles: [gpu]
    build:
      context: .
      dockerfile: docker/Dockerfile
      args:
        <<: *arguments
        TORCH_INDEX: https://download.pytorch.org/whl/${UNBRAID_CUDA:-cu130}
    # It tries the card at the start. If that fails, it says why and uses the CPU.
    command: ["worker"]
    environment:
      <<: *environment
      UNBRAID_MODEL: ${UNBRAID_MODEL:-accurate}
    volumes: ["downloads:/home/unbraid/.cache"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  llm: &llm
    profiles: [llm]
    image: ollama/ollama:0.24.0
    user: "10001"
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      # A folder of the image that any user may write to.
      HOME: /var/tmp
      OLLAMA_CONTEXT_LENGTH: ${UNBRAID_LLM_CONTEXT:-24576}
    volumes: ["llm:/var/tmp"]
    healthcheck:
      test: ["CMD", "ollama", "list"]
      interval: 5s

  llm-download:
    <<: *llm
    command: ["pull", "${UNBRAID_LLM_MODEL:-qwen3:14b}"]
    restart: "no"
    environment:
      HOME: /var/tmp
      OLLAMA_HOST: llm:11434
    depends_on:
      llm:
        condition: service_healthy

  reviewer:
    <<: *unbraid
    profiles: [llm]
    command: ["review", "--with", "llm", "--state", "/data/review.sqlite", "--metrics", "/data/review.prom"]
    environment:
      UNBRAID_URL: http://api:8000
      UNBRAID_API_KEY: ${UNBRAID_REVIEW_KEY:-${UNBRAID_API_KEY:-}}
      UNBRAID_LLM_URL: http://llm:11434/v1
      UNBRAID_LLM_MODEL: ${UNBRAID_LLM_MODEL:-qwen3:14b}
      UNBRAID_LLM_DAILY_BUDGET: ${UNBRAID_LLM_DAILY_BUDGET:-}
      UNBRAID_LLM_TIMEOUT: ${UNBRAID_LLM_TIMEOUT:-3600}
      UNBRAID_LLM_CACHE: /data/llm.sqlite
    volumes: ["index:/data"]
    depends_on:
      api:
        condition: service_healthy
      llm-download:
        condition: service_completed_successfully

volumes:
  redis:
  llm:
  # The search index, which is rebuilt from Redis if it is lost, and the reviewer's place.
  index:
  # The encoder that `accurate` fetches on its first start.
  downloads:
