objective:
  direction: minimize
  metric: excess
  benchmark: 0  # The tours that LKH found.
params:
  instances: null  # A folder of TSPLIB's files, in place of the generated instances.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
