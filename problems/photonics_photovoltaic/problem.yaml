objective:
  direction: maximize
params:
  pairs: 5
  stacks: 2
  budget: 600
requires:
  modules: [PyMoosh, cma]
  install: pip install 'evolve-harness[photonics]'
workspace:
  editable: ["/*.py", "!/harness.py"]
evaluator:
  splits: [train, validation, holdout]
limits:
  candidate_seconds: 120
search:
  tuner_evaluations: 8
