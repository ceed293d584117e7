# Needs POSTGRES_PASSWORD and REDIS_PASSWORD in .env, of letters and digits. See docs/operations.md.
name: setpoint

x-setpoint: &setpoint
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Any other SETPOINT_ variable goes in this file.
  env_file:
    - path: .env
      required: false
  environment:
    SETPOINT_DATABASE_URL: postgresql://setpoint:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/setpoint
    SETPOINT_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_started }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: setpoint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_DB: setpoint
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only job ids, which the API publishes again, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]

  migrate:
    <<: *setpoint
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *setpoint
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    # Keys travel in clear over HTTP: put a TLS proxy in front, or set API_ADDRESS on a network that you trust.
    ports: ["${API_ADDRESS:-127.0.0.1}:${API_PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *setpoint
    command: [worker]

volumes:
  postgres:
