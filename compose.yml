# AGENT_FOLDER is where you ran `sayso init`: AGENT_FOLDER=~/my-agent POSTGRES_PASSWORD=... docker compose up
x-sayso: &sayso
  build: .
  env_file: ${AGENT_FOLDER:?name the folder with your agent and its .env}/.env
  environment:
    DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres/postgres
    REDIS_URL: redis://valkey
  volumes:
    - ${AGENT_FOLDER}:/app:ro

x-service: &service
  <<: *sayso
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    valkey: {condition: service_started}

services:
  migrate:
    <<: *sayso
    command: sayso migrate
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *service
    ports: ["127.0.0.1:3000:3000"]
  worker:
    <<: *service
    command: sayso worker
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [data:/var/lib/postgresql/data]
    healthcheck: {test: pg_isready --host 127.0.0.1, interval: 2s, retries: 30}
  valkey:
    image: valkey/valkey:8
    restart: unless-stopped

volumes:
  data:
