spec_version: 1
name: forgerl
version: 1.0.0
type: space
runtime: fastapi
app: forgerl_server.asgi:app
port: 8000
validation:
  reward:
    # Of one step, with the default weights.
    range: [-2.0, 40.0]
    oracle_tolerance: 0.0
    floor_margin: 0.5
  resources:
    cpu: 2.0
    memory_mb: 4096
    disk_mb: 1024
    episode_timeout_s: 120.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [orchestration, coding, reasoning]
