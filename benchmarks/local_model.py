"""A run of the `api` agent against SmolLM2-135M-Instruct behind llama.cpp's server.

It proves the plumbing, not the model. It needs `llama-server` on PATH (conda-forge's `llama.cpp`),
and `pip install gguf huggingface_hub safetensors ml_dtypes` to convert the weights once.

Usage: python -m benchmarks.local_model FOLDER_FOR_THE_MODEL [GENERATIONS]
"""

import json
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np

from benchmarks.common import HARNESS, clean_environment, write_problem

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROBLEM = {
    "problem.md": "Write `solve(x)` so that it returns the square of `x`.",
    "problem.yaml": """
objective: {direction: maximize}
evaluator: {visible: false}
search: {population: 2, survivors: 1, polish: 0}
agents: {api: {max_tokens: 160, edits: whole}}
""",
    "seed/solution.py": "def solve(x):\n    return x\n",
    "evaluator.py": """
def evaluate(candidate, task):
    return sum(candidate.call("solution.py:solve", x) == x * x for x in range(10))
""",
}


def convert(target: Path) -> None:
    """The hub has safetensors, and the server reads GGUF."""
    import gguf
    import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file

    files = ["config.json", "tokenizer*.json", "model.safetensors"]
    source = Path(snapshot_download(MODEL, allow_patterns=files, local_dir=target.parent))
    config = json.loads((source / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target.with_suffix(".part"), "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    special = {each["id"] for each in tokenizer["added_tokens"]}
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    kinds = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds[index in special] for index in range(len(tokens))])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(source / "model.safetensors").items():
        tensor = stored.astype(np.float32)
        if count := heads.get(name.split(".")[-2]):  # The two order a head's rotary pairs apart.
            tensor = (
                tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        packed = gguf.quants.quantize(tensor, kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), packed, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    target.with_suffix(".part").rename(target)


def wait_for(server: subprocess.Popen[bytes], url: str) -> None:
    while server.poll() is None:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{url}/health", trust_env=False).is_success:
                return
        time.sleep(0.5)
    sys.exit("llama-server ended before it was ready")


def run(url: str, generations: str) -> dict[str, object]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        env = clean_environment(folder) | {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}

        def harness(*arguments: str | Path) -> bytes:
            return subprocess.check_output([HARNESS, *arguments, "--json"], cwd=folder, env=env)

        options = ["--agent", "api:smollm2", "--generations", generations, "--jobs", "1"]
        status = json.loads(harness("start", write_problem(folder, PROBLEM), *options))
        verdicts = Counter(each["verdict"] for each in json.loads(harness("attempts")))
    facts = {key: status[key] for key in ("state", "stop_reason", "seed_score", "spend")}
    return facts | {"best_score": status["best"]["score"], "verdicts": verdicts}


def main(folder: str, generations: str = "3") -> None:
    if not (weights := Path(folder, "model.gguf")).exists():
        convert(weights)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 8192 --parallel 1 --threads 1"
    command = ["llama-server", "--model", str(weights), *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(server, url := f"http://127.0.0.1:{port}")
            print(json.dumps(run(url, generations)))
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
