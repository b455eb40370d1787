objective:
  direction: minimize
  metric: excess
  benchmark: 0  # The optimum, by CP-SAT. A rule cannot reach it on every shop.
params:
  instances: null  # A folder of JSPLIB's files, in place of the generated instances.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
