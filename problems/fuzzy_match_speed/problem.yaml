objective:
  direction: maximize
  metric: speedup
  # No benchmark: a speed-up holds for one reference on one machine.
params:
  names: 150
  queries: 12
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
