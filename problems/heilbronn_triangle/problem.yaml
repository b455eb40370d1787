objective:
  direction: maximize
  benchmark: 0.036530  # AlphaEvolve (Novikov et al., 2025).
params:
  n: 11
workspace:
  editable: ["*.py", "*.json", "*.npy"]
