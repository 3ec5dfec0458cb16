# `benchmarks/learning_lenient.py`: SmolLM2-135M on a Reasoning Gym task, by GRPO alone.
training:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  environments:
    - env: rg/chain_sum
      params: {level: 1}
  decoding: generate
  max_tokens: 16
  lora: {layers: 12}
  steps: 24
  groups: 6
  group_size: 8
  epochs: 2
  learning_rate: 0.0004
  entropy: 0
  save_every: 4
  output: runs/chain-sum
