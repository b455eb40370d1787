from harness.kit.optimizers import random_search

optimize = random_search
