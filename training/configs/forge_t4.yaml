# Meant for one 16 GB T4: Unsloth 4-bit QLoRA. The model reads Forge's evidence and writes freely.
# It has not run on a GPU. `python benchmarks/gpu_check.py` checks the trainer on yours.
training:
  model: Qwen/Qwen2.5-Coder-3B-Instruct
  load_in_4bit: true
  environments:
    - env: forge
      params: {view: evidence}
  curriculum: forge
  decoding: generate
  max_tokens: 32
  batch_tokens: 2048
  warmup:
    policy: oracle
    rounds: 4
    episodes: 128
    steps: 50
    batch_size: 24
    learning_rate: 0.0002
    label_smoothing: 0.25
  steps: 300
  groups: 2
  group_size: 8
  epochs: 3
  learning_rate: 0.00003
  entropy: 0
  kl: 0.08
  step_weight: 0.5
  min_reward_std: 5
  save_every: 5
  output: runs/forge-t4
