# Meant for one session on a 16 GB T4, with 4-bit QLoRA. The model reads one delivery, reasons, and moves.
# It has not run on a T4. `python benchmarks/gpu_check.py` checks the trainer on yours, and
# `python benchmarks/recipe_tokens.py` estimates the hours.
training:
  model: Qwen/Qwen2.5-Coder-3B-Instruct
  load_in_4bit: true
  environments:
    # The curve picks the tier of the first. The second shows all three from the warm-up on.
    - env: forge
      params: {view: evidence, single_decision: true}
    - env: forge
      params: {view: evidence, single_decision: true}
      vary: {level: [1, 2, 3]}
  difficulty_curve: adaptive
  max_level: 3
  decoding: generate
  max_tokens: 160
  context: 6144
  batch_tokens: 2048
  warmup:
    policy: tutor
    rounds: 6
    episodes: 256
    steps: 25
    batch_size: 8
    learning_rate: 0.0003
    label_smoothing: 0
  steps: 300
  groups: 3
  group_size: 4
  learning_rate: 0.00002
  # With neither an entropy nor a KL term, a group whose replies all earn the same is not scored.
  entropy: 0
  save_every: 50
  save_minutes: 5
  output: runs/forge-t4
