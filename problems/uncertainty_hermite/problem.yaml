objective:
  direction: minimize
  benchmark: 0.352099  # AlphaEvolve (Novikov et al., 2025), with 3 terms.
params:
  terms: 3
workspace:
  editable: ["*.py", "*.json", "*.npy"]
