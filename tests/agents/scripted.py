"""A model server on loopback that follows a script. No model is behind it."""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The cached tokens are among the input's, and the reasoning among the output's.
INPUT, CACHED, OUTPUT, REASONING = 100, 30, 20, 5
TOKENS = INPUT + OUTPUT


@dataclass
class Say:
    text: str
    cut: bool = False
    usage: bool = True


@dataclass
class Run:
    """A call of the CLI's shell tool."""

    command: str


@dataclass
class Refuse:
    status: int
    message: str = ""
    headers: dict = field(default_factory=dict)
    kind: str | None = None


STALL = object()
_ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    404: ("not_found_error", "NOT_FOUND"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    503: ("overloaded_error", "UNAVAILABLE"),
}
_TOOL_RESULTS = ('"tool_result"', '"function_call_output"', '"functionResponse"', '"role": "tool"')


def program(value):
    return f"solution.py\n```\ndef solve(): return {value}\n```\n"


class ScriptedModel(ThreadingHTTPServer):
    """Plays `script`. After that, each session's `solve` returns one more than the last one's.

    A step is a `Say`, `Run`, `Refuse` or `STALL`, or a function from the request to one or None.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.always, self.numbers = [], None, itertools.count(101)
        self.requests, self.paths, self.headers = [], [], []
        self.grant, self.refreshes = {}, []
        self.tokens = self.connections = 0
        self.closing, self.lock = threading.Event(), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that is ended in mid-request is no fault."""

    def step(self, body):
        step = self.script.pop(0) if self.script else self.always
        if step := step(body) if callable(step) else step:
            return step
        if not (body.get("tools") or "input" in body):
            return Say(program(next(self.numbers)))
        if any(mark in json.dumps(body) for mark in _TOOL_RESULTS):
            return Say("Raised the number.")
        return Run(
            f"echo 'def solve(): return {next(self.numbers)}' > solution.py; harness eval; env"
        )


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def setup(self):
        super().setup()
        self.server.connections += 1

    def do_GET(self):
        self.reply({"error": {"message": "there is nothing here"}}, 404)

    def do_POST(self):
        server, data = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        dialects = {
            "/messages": self.messages,
            "/chat/completions": self.completion,
            "/responses": self.response,
            "enerateContent": self.gemini,
        }
        route = self.path.partition("?")[0]
        if route == "/oauth/token":
            server.refreshes.append(data.decode())
            return self.reply(server.grant)
        if not (dialect := next((v for k, v in dialects.items() if route.endswith(k)), None)):
            return self.do_GET()
        with server.lock:
            server.requests.append(body := json.loads(data))
            server.paths.append(self.path)
            server.headers.append({name.lower(): each for name, each in self.headers.items()})
            step = server.step(body)
            server.tokens += TOKENS * isinstance(step, Say | Run)
            self.id = f"id{len(server.requests)}"
        if step is STALL:
            return server.closing.wait()
        if not isinstance(step, Refuse):
            return dialect(body, step)
        kind, status = _ERRORS[step.status]
        error = {"type": step.kind or kind, "status": status, "code": step.kind or step.status}
        error["message"] = step.message or kind.replace("_", " ")
        return self.reply({"type": "error", "error": error}, step.status, step.headers)

    def messages(self, body, step):
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED}
        usage["output_tokens"] = OUTPUT
        message = {"id": self.id, "type": "message", "role": "assistant", "model": body["model"]}
        if isinstance(step, Run):
            name = next(each["name"] for each in body["tools"] if each["name"].lower() == "bash")
            block, stop = {"type": "tool_use", "id": self.id, "name": name, "input": {}}, "tool_use"
            call = {"command": step.command, "description": "Edit"}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call)}
        else:
            block, stop = {"type": "text", "text": ""}, "max_tokens" if step.cut else "end_turn"
            delta = {"type": "text_delta", "text": step.text}
        if not body.get("stream"):
            content = [block | {"text": step.text}]
            return self.reply(message | {"content": content, "stop_reason": stop, "usage": usage})
        return self.events(
            message_start={"message": message | {"content": [], "usage": usage}},
            content_block_start={"index": 0, "content_block": block},
            content_block_delta={"index": 0, "delta": delta},
            content_block_stop={"index": 0},
            message_delta={"delta": {"stop_reason": stop}, "usage": usage},
            message_stop={},
        )

    def completion(self, body, step):
        usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": TOKENS}
        usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
        usage["completion_tokens_details"] = {"reasoning_tokens": REASONING}
        message = {"role": "assistant", "content": step.text}
        choice = {"index": 0, "message": message, "finish_reason": "length" if step.cut else "stop"}
        self.reply({"id": self.id, "choices": [choice]} | ({"usage": usage} if step.usage else {}))

    def response(self, body, step):
        if isinstance(step, Run):
            call = {"cmd": step.command, "yield_time_ms": 30_000}
            item = {"type": "function_call", "call_id": self.id, "name": "exec_command"}
            item["arguments"] = json.dumps(call)
        else:
            item = {"type": "message", "id": self.id, "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": step.text}]
        usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": TOKENS}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        usage["output_tokens_details"] = {"reasoning_tokens": REASONING}
        events = {
            "response.created": {"response": {"id": self.id}},
            "response.output_item.done": {"item": item},
            "response.completed": {"response": {"id": self.id, "usage": usage}},
        }
        self.events(**events)

    def gemini(self, body, step):
        if isinstance(step, Run):
            part = {
                "functionCall": {"name": "run_shell_command", "args": {"command": step.command}}
            }
        else:
            part = {"text": step.text}
        candidate = {"content": {"role": "model", "parts": [part]}}
        candidate["finishReason"] = "MAX_TOKENS" if getattr(step, "cut", False) else "STOP"
        usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED}
        usage |= {"candidatesTokenCount": OUTPUT - REASONING, "thoughtsTokenCount": REASONING}
        answer = {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": TOKENS}}
        self.reply(f"data: {json.dumps(answer)}\n\n" if "stream" in self.path else answer)

    def events(self, **events):
        lines = (f"event: {k}\ndata: {json.dumps(v | {'type': k})}\n\n" for k, v in events.items())
        self.reply("".join(lines))

    def reply(self, content, status=200, headers=()):
        is_stream = isinstance(content, str)
        data = (content if is_stream else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        for name, value in {"content-length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass
