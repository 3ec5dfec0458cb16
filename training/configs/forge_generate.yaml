# The recipe of forge_t4.yaml for SmolLM2-135M on a CPU, in the compact view of tier 1.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: {layers: 4}
  environments:
    - env: forge
      params: {level: 1, view: compact}
  decoding: generate
  max_tokens: 8
  warmup:
    policy: heuristic
    rounds: 4
    episodes: 12
    steps: 30
    batch_size: 24
    learning_rate: 0.002
  steps: 30
  groups: 4
  group_size: 8
  epochs: 2
  learning_rate: 0.0003
  entropy: 0
  step_weight: 1.0
  min_reward_std: 5
  output: runs/forge-generate
