# A model that can call tools learns a task of three calls, on a CPU.
training:
  model: ibm-granite/granite-4.0-350m
  plugins: [../../examples/order_desk.py]
  arenas: [order_desk]
  steps: 12
  epochs: 2
  learning_rate: 5e-4
  entropy: 0
  save_every: 2
  output: runs/order-desk
