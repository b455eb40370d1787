objective:
  direction: maximize
  benchmark: 0.030937  # This and the variant: AlphaEvolve (Novikov et al., 2025).
params:
  n: 13
variants:
  - {params: {n: 14}, benchmark: 0.027836}
workspace:
  editable: ["*.py", "*.json", "*.npy"]
