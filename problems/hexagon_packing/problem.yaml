objective:
  direction: minimize
  benchmark: 3.930091  # This and the variant: AlphaEvolve (Novikov et al., 2025).
params:
  n: 11
variants:
  - {params: {n: 12}, benchmark: 3.941912}
workspace:
  editable: ["*.py", "*.json", "*.npy"]
