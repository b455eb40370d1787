objective:
  direction: maximize
params:
  budget: 200
  spaces: 12  # How many synthetic spaces each split has.
  instances: null  # A folder of Kernel Tuner's cache files, in place of the synthetic spaces.
workspace:
  editable: ["/*.py", "!/harness.py"]
evaluator:
  splits: [train, validation, holdout]
limits:
  candidate_seconds: 120
search:
  tuner_evaluations: 24
