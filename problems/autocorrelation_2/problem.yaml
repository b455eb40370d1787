objective:
  direction: maximize
  benchmark: 0.896280  # AlphaEvolve (Novikov et al., 2025), with 50 steps.
params:
  n: 50
workspace:
  editable: ["*.py", "*.json", "*.npy"]
