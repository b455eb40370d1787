"""Scores a program. The evaluator and the candidate are separate, confined processes."""
