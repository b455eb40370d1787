"""A model server on loopback that follows a script. No model is behind it."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


class ScriptedModel(ThreadingHTTPServer):
    """Each session writes a `solve` that returns one more than the last one's."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.numbers = [], itertools.count(101)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        (self.messages if "/messages" in self.path else self.completion)(body)

    def messages(self, body):
        if '"tool_result"' in json.dumps(body["messages"]):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": "Raised the number."}
        else:
            program = f"def solve(): return {next(self.server.numbers)}"
            call = {"command": f"echo '{program}' > solution.py; harness eval; env"}
            block, stop = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call)}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        message = {"id": f"m{len(self.server.requests)}", "role": "assistant", "content": []}
        events = {
            "message_start": {"message": message | {"model": body["model"], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
            "message_stop": {},
        }
        lines = (f"event: {k}\ndata: {json.dumps(v | {'type': k})}\n\n" for k, v in events.items())
        self.reply("text/event-stream", "".join(lines))

    def completion(self, body):
        text = f"solution.py\n```\ndef solve(): return {next(self.server.numbers)}\n```\n"
        choice = {"index": 0, "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        answer = {"choices": [choice | {"finish_reason": "stop"}], "usage": usage}
        self.reply("application/json", json.dumps(answer))

    def reply(self, kind, text):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
