# SmolLM2-135M climbs Forge's tiers under the adaptive curriculum, after a warm-up on `heuristic`.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: forge
      params: {view: compact}
  difficulty_curve: adaptive
  decoding: choice
  lora: {rank: 16, alpha: 32, layers: 6}
  warmup:
    policy: heuristic
    rounds: 4
    episodes: 12
    steps: 20
    batch_size: 24
    learning_rate: 0.002
    label_smoothing: 0.2
  steps: 80
  groups: 12
  group_size: 16
  epochs: 3
  clip: 0.3
  learning_rate: 0.0005
  entropy: 0.012
  step_weight: 1.0
  min_reward_std: 5
  save_every: 5
  output: runs/forge-curriculum
