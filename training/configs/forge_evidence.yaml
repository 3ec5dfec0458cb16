# SmolLM2-135M in the evidence view, on a CPU. Each long prompt takes seconds, so the run is short.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: forge
      params: {level: 1, view: evidence}
  decoding: choice
  lora: {layers: 3}
  warmup:
    policy: blind
    rounds: 4
    episodes: 16
    steps: 30
    batch_size: 8
    learning_rate: 0.002
    random_moves: 0.15
    label_smoothing: 0.05
  steps: 2
  groups: 2
  group_size: 4
  learning_rate: 0.0002
  step_weight: 0.5
  min_reward_std: 5
  save_every: 1
  output: runs/forge-evidence
