"""Parts for evaluators. Candidates can read this folder too, so it holds no answers."""
