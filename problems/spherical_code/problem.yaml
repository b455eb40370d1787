objective:
  direction: maximize
  benchmark: 0.673647  # 38.5971159°, from Sloane's tables of spherical codes.
params:
  n: 30
variants:
  - {params: {n: 12}, benchmark: 1.107149}  # The icosahedron, which is optimal.
workspace:
  editable: ["*.py", "*.json", "*.npy"]
