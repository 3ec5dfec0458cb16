# SmolLM2-135M learns to read tier-1 deliveries on a CPU, from `tutor` and then by GRPO. It takes hours.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: forge
      params: {level: 1, view: evidence, single_decision: true}
  decoding: generate
  max_tokens: 160
  context: 4096
  batch_tokens: 2048
  lora: {rank: 32, alpha: 64, layers: 20}
  warmup:
    policy: tutor
    rounds: 5
    episodes: 512
    steps: 60
    batch_size: 4
    learning_rate: 0.001
    random_moves: 0.1
    label_smoothing: 0
  steps: 30
  groups: 4
  group_size: 6
  temperature: 0.8
  learning_rate: 0.00005
  entropy: 0
  save_minutes: 5
  output: runs/forge-reading
