objective:
  direction: minimize
  metric: excess
  # No benchmark: published figures are for OR-Library's sets and FunSearch's (see problem.md).
params:
  instances: null  # A folder of OR-Library's bin packing files, in place of the generated instances.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
