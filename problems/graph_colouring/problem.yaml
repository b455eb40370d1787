objective:
  direction: minimize
  metric: colours
  # No benchmark: the chromatic numbers of the generated graphs are not all known.
params:
  instances: null  # A folder of DIMACS .col files, in place of the generated instances.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
