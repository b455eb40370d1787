objective:
  direction: minimize
  metric: ratio
  benchmark: 0.8660254037844386  # The floor that Gilbert and Pollak conjectured, sqrt(3)/2.
params:
  instances: null  # A folder of OR-Library's estein files, in place of the generated instances.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
