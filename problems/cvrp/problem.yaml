objective:
  direction: minimize
  metric: excess
  benchmark: 0  # The routes that PyVRP found.
params:
  instances: null  # A folder of CVRPLIB's files, in place of the generated instances.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
