objective:
  direction: maximize
  benchmark: 593  # AlphaEvolve (Novikov et al., 2025).
params:
  dimension: 11
variants:  # Proven optimal.
  - {params: {dimension: 3}, benchmark: 12}
  - {params: {dimension: 4}, benchmark: 24}
  - {params: {dimension: 8}, benchmark: 240}
workspace:
  editable: ["*.py", "*.json", "*.npy"]
