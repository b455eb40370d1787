objective:
  direction: maximize
  metric: skill
  # No benchmark: the tasks are generated, and nobody has published results on them.
params:
  instances: null  # A folder of OpenML tasks, in place of the generated ones.
workspace:
  editable: ["/*.py", "!/harness.py"]  # That name would replace what limits the imports.
evaluator:
  splits: [train, validation, holdout]
limits:
  candidate_seconds: 300
search:
  tuner_evaluations: 24
requires:
  modules: [sklearn]
  install: pip install 'evolve-harness[automl]'
