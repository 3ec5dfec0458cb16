# `make train`: SmolLM2-135M learns to manage tier-1 projects, on a CPU.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: forge
      params: {level: 1, view: compact}
  decoding: choice
  lora: {rank: 16, alpha: 32, layers: 4}
  warmup:
    policy: heuristic
    rounds: 4
    episodes: 12
    steps: 20
    batch_size: 24
    learning_rate: 0.002
  steps: 80
  groups: 4
  group_size: 8
  epochs: 2
  learning_rate: 0.0003
  learning_rate_schedule: linear
  entropy: 0.02
  step_weight: 1.0
  min_reward_std: 5
  output: runs/forge-tier1
