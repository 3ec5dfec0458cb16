# Meant for one 16 GB T4: Unsloth 4-bit QLoRA, with replies written freely.
# It has not run on a GPU. `python benchmarks/gpu_check.py` shows whether it fits yours.
training:
  model: Qwen/Qwen2.5-Coder-3B-Instruct
  load_in_4bit: true
  environments:
    - env: forge
      params: {view: compact}
  curriculum: forge
  decoding: generate
  max_tokens: 32
  context: 2048
  batch_tokens: 2048
  warmup: {policy: heuristic, rounds: 2, episodes: 16, steps: 20, learning_rate: 0.0002}
  steps: 300
  groups: 2
  group_size: 8
  learning_rate: 0.00002
  learning_rate_schedule: cosine_warmup
  kl: 0.01
  entropy: 0
  step_weight: 0.5
  min_reward_std: 5
  save_every: 5
  output: runs/forge-t4
