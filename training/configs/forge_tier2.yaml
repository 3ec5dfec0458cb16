# `benchmarks/learning.py`: GRPO at tier 2, after a warm-up on `heuristic` alone.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: forge
      params: {level: 2, view: compact}
  decoding: choice
  lora: {rank: 16, alpha: 32, layers: 4}
  warmup:
    policy: heuristic
    rounds: 4
    episodes: 12
    steps: 20
    batch_size: 24
    learning_rate: 0.002
  steps: 30
  groups: 4
  group_size: 8
  epochs: 1
  learning_rate: 0.0003
  entropy: 0.01
  step_weight: 1.0
  min_reward_std: 5
  output: runs/forge-tier2
