objective:
  direction: minimize
  benchmark: 32  # AlphaEvolve (Novikov et al., 2025).
params:
  n: 2
  m: 4
  p: 5
variants:
  - {params: {n: 2, m: 2, p: 2}, benchmark: 7}  # Strassen, 1969.
  - {params: {n: 3, m: 3, p: 3}, benchmark: 23}  # Laderman, 1976.
  - {params: {n: 4, m: 4, p: 5}, benchmark: 61}  # AlphaEvolve.
workspace:
  editable: ["*.py", "*.json", "*.npy"]
