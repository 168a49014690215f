name: ciwatch

x-ciwatch: &ciwatch
  build: { context: .., dockerfile: deploy/Dockerfile }
  env_file: ciwatch.env
  environment:
    DATABASE_URL: postgres://ciwatch:${POSTGRES_PASSWORD:?set it in ciwatch.env}@postgres/ciwatch
    REDIS_URL: redis://redis:6379/0
  volumes: ["data:/data"]
  init: true
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web:
    <<: *ciwatch
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"] # for a proxy with TLS on this host
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
  worker:
    <<: *ciwatch
    command: [worker]
  beat:
    <<: *ciwatch
    command: [beat]
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: ciwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in ciwatch.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ciwatch]
      interval: 5s
    restart: unless-stopped
  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  data:
  postgres:
