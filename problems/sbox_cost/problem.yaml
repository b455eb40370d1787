objective:
  direction: maximize
params:
  dimension: 5
  budget: 2000
requires:
  modules: [ioh, cma]
  install: pip install 'evolve-harness[blackbox]'
workspace:
  editable: ["/*.py", "!/harness.py"]
evaluator:
  splits: [train, validation, holdout]
limits:
  candidate_seconds: 120
search:
  tuner_evaluations: 16
