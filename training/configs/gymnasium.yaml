# SmolLM2-135M trains on LogicMaze, on one CPU core.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environment: logic_maze
  difficulty_curve: adaptive
  decoding: choice
  lora: {layers: 12}
  warmup:
    rounds: 1
    episodes: 64
    steps: 12
    learning_rate: 1e-3
    random_moves: 0
  steps: 48
  groups: 8
  learning_rate: 4e-4
  entropy: 0.05
  step_weight: 1.0
  meta:
    journal_interval: 16_steps
    probes: 4
    critique_tokens: 32
  evaluation:
    episodes: 32
    levels: [1, 2]
  save_every: 16
  keep_checkpoints: 4  # The first is the model after its warm-up.
  output: runs/gymnasium
