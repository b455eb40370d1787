objective:
  direction: minimize
  benchmark: 1.505294  # AlphaEvolve (Novikov et al., 2025), with 600 steps.
params:
  n: 600
workspace:
  editable: ["*.py", "*.json", "*.npy"]
