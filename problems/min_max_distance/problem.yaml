objective:
  direction: minimize
  benchmark: 12.889266  # This and the variant: AlphaEvolve (Novikov et al., 2025).
params:
  n: 16
  dimension: 2
variants:
  - {params: {n: 14, dimension: 3}, benchmark: 4.165850}
workspace:
  editable: ["*.py", "*.json", "*.npy"]
