objective:
  direction: maximize
  benchmark: 2.365832  # AlphaEvolve (Novikov et al., 2025).
params:
  n: 21
workspace:
  editable: ["*.py", "*.json", "*.npy"]
