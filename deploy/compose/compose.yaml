# nginx in front of two replicas that share one audit log. docs/operating.md has the steps.
name: riskforest

x-replica: &replica
  image: riskforest
  environment:
    RISKFOREST_MODELS: ${MODELS:?set MODELS, such as /config/pbc.rf}
    RISKFOREST_API_KEYS: /config/api-keys
    RISKFOREST_AUDIT: postgres://riskforest:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/riskforest
  volumes: ["./config:/config:ro"]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 2g
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }

services:
  replica-1: { <<: *replica, build: ../.. }
  replica-2: { <<: *replica, pull_policy: never }

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: riskforest
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["audit:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=riskforest]
      interval: 5s
    restart: unless-stopped

  nginx:
    image: docker.io/library/nginx:1.28
    # Loopback only, until nginx.conf has been given a certificate.
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    restart: unless-stopped
    depends_on:
      replica-1: { condition: service_healthy }
      replica-2: { condition: service_healthy }

volumes:
  audit:
