# SmolLM2-135M learns to read deliveries on one core, from `tutor` and then by GRPO.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: forge
      params: {view: evidence, single_decision: true}
      # Tier 1 has so few modules that a model would learn them by heart.
      vary: {level: [1, 2]}
  # The model is shown the brief, the requirements, the delivery, findings, notes and the status.
  omit_sections: [preamble, Board, Tests, Inspected, Latest report]
  lora: {tokens: reply, layers: 20}
  prompts_in_8bit: true
  cache_gib: 10
  max_tokens: 128
  context: 4096
  batch_tokens: 2048
  warmup:
    policy: tutor
    rounds: 1
    episodes: 500
    steps: 375
    batch_size: 4
    learning_rate: 0.0015
    random_moves: 0
    label_smoothing: 0
  steps: 48
  groups: 8
  group_size: 6
  temperature: 0.8
  # At 0.0001, a few updates unlearn the comparison of numbers.
  learning_rate: 0.00003
  entropy: 0
  save_minutes: 5
  output: runs/forge-reading
