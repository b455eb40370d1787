objective:
  direction: minimize
  benchmark: 1.455643  # This and the variant: AlphaEvolve (Novikov et al., 2025).
params:
  n: 400
  variant: signed  # Or absolute.
variants:
  - {params: {n: 150, variant: absolute}, benchmark: 1.468762}
workspace:
  editable: ["*.py", "*.json", "*.npy"]
