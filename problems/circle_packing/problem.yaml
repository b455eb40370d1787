objective:
  direction: maximize
  benchmark: 2.635983  # The best published sum for 26 circles.
params:
  n: 26
variants:
  - {params: {n: 32}, benchmark: 2.939573}
workspace:
  editable: ["*.py", "*.json", "*.npy"]
agents:
  classic:
    shell: python "$HARNESS_PROBLEM/agents/classic.py"
    model_free: true
