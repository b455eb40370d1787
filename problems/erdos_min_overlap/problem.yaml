objective:
  direction: minimize
  benchmark: 0.380923  # AlphaEvolve (Novikov et al., 2025), with 95 steps.
params:
  n: 95
workspace:
  editable: ["*.py", "*.json", "*.npy"]
