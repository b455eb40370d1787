objective:
  direction: maximize
  # No benchmark: the reviews are generated, with noise that no rule can rank.
params:
  penalty_per_kb: 0.02  # What each 1,000 bytes of solution.py cost.
  instances: null  # A folder of CSV files like reviews.csv, in place of the generated reviews.
workspace:
  editable: [solution.py]
evaluator:
  splits: [train, validation, holdout]
