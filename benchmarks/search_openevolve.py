"""OpenEvolve's side of benchmarks.search. It runs in a Python that has OpenEvolve installed.

Its settings are its defaults, but for whole rewrites in place of diffs. Its model is the scripted
proposer, served on loopback. Arguments: DATABASE_SETTINGS_AS_JSON ATTEMPTS SEEDS PROBLEM...
"""

import json
import logging
import random
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from openevolve import run_evolution
from openevolve.config import Config, LLMModelConfig

from benchmarks import landscapes

EVALUATOR = """
from benchmarks.landscapes import score

def evaluate(path):
    return {{"combined_score": score({problem!r}, {seed}, open(path).read())}}
"""


def run(problem: str, seed: int, attempts: int, database: dict[str, int]) -> list[float]:
    """The best score after each answer of the model, beginning with the seed's."""
    programs, rng = [landscapes.SEED], random.Random(seed)

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][-1]["content"]
            current = landscapes.points(prompt.rpartition("# Current Program\n")[2])[0]
            programs.append(landscapes.propose(landscapes.program(current), prompt, rng))
            message = {"role": "assistant", "content": f"```python\n{programs[-1]}```"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"index": 0, "message": message}]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Model) as server, TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        config = Config(random_seed=seed, diff_based_evolution=False, language="python")
        config.database.random_seed, address = seed, f"http://127.0.0.1:{server.server_port}/v1"
        vars(config.database).update(database)
        config.llm.models = [LLMModelConfig(name="scripted")]
        config.llm.evaluator_models = [LLMModelConfig(name="scripted")]
        shared = {key: getattr(config.llm, key) for key in ("timeout", "retries", "retry_delay")}
        config.llm.update_model_params(shared | {"api_base": address, "api_key": "none"}, True)
        (start := Path(folder, "solution.py")).write_text(landscapes.SEED)
        (evaluator := Path(folder, "evaluator.py")).write_text(
            EVALUATOR.format(problem=problem, seed=seed)
        )
        result = run_evolution(start, evaluator, config, attempts, output_dir=folder)
        server.shutdown()
    bests = list(accumulate((landscapes.score(problem, seed, each) for each in programs), max))
    assert len(programs) == attempts + 1 and abs(result.best_score - bests[-1]) < 1e-9
    return bests


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    settings, attempts, seeds, *problems = sys.argv[1:]
    curves = {
        p: [run(p, seed, int(attempts), json.loads(settings)) for seed in range(int(seeds))]
        for p in problems
    }
    print(json.dumps(curves))
