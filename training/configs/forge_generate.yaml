# SmolLM2-135M writes its replies freely, on a CPU, in the compact view of tier 1.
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
    episodes: 128  # So many that it meets the rare states after a finding.
    steps: 50
    batch_size: 24
    learning_rate: 0.002
    label_smoothing: 0.25
  steps: 15
  save_every: 5
  groups: 16
  group_size: 16
  epochs: 3
  learning_rate: 0.0005
  entropy: 0
  kl: 0.08  # Keeps the warm-up's other moves in play. An entropy bonus would favour junk.
  step_weight: 1.0
  min_reward_std: 5
  output: runs/forge-generate
