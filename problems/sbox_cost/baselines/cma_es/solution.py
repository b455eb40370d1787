from harness.kit.optimizers import cma_es

optimize = cma_es
