objective:
  direction: maximize
  benchmark: 1.1584  # AlphaEvolve (Novikov et al., 2025), with 54,265 members.
workspace:
  editable: ["*.py", "*.json", "*.npy"]
