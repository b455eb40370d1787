"""A session's transcript as a conversation, whichever coding CLI printed it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from harness.agents.readers import event_in, without_colours


class Step(NamedTuple):
    # "output" is a line that is no CLI's event, and "piece" a part of what the agent "says".
    kind: Literal["says", "thinks", "tool", "result", "error", "output", "piece"]
    text: str
    tool: str = ""


def conversation(transcript: str) -> list[Step]:
    groups: list[list[Step]] = []
    for step in _steps(without_colours(transcript)):
        last = groups[-1][-1] if groups else None
        if last and last.kind == step.kind and step.kind in ("output", "piece"):
            groups[-1].append(step)
        elif step.text.strip() or step.tool:
            groups.append([step])
    return [
        Step(
            "says" if first.kind == "piece" else first.kind,
            "".join(each.text for each in (first, *rest)).strip("\n"),
            first.tool,
        )
        for first, *rest in groups
    ]


def as_lines(steps: list[Step]) -> Iterator[str]:
    """For the terminal. What a tool gave back is indented under its call."""
    for step in steps:
        first, *rest = step.text.split("\n")
        mark = {"tool": f"> {step.tool}: ", "result": "    ", "thinks": "(thinking) "}
        yield (mark | {"error": "    error: "}).get(step.kind, "") + first
        yield from ("    " * (step.kind in ("tool", "result", "error")) + each for each in rest)


def _steps(transcript: str) -> Iterator[Step]:
    begun: set[str] = set()
    for line in transcript.split("\n"):
        found = None
        with suppress(LookupError, TypeError, RecursionError):  # Any program can print JSON.
            found = _of_event(event_in(line), begun)
        # A progress bar draws itself again after each carriage return.
        shown = line.rstrip("\r").rpartition("\r")[2]
        yield from [Step("output", f"{shown}\n")] if found is None else found


def _of_event(event: dict[str, Any], begun: set[str]) -> list[Step] | None:
    """None if no known CLI prints such an event."""
    match event:
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:  # Claude Code.
            return [step for each in blocks for step in _of_block(each)]
        case {"type": "system", "subtype": "api_retry", "error": error}:
            return [Step("error", _text(error))]
        case {"type": "item.started" | "item.completed", "item": item}:  # Codex.
            is_new = item["id"] not in begun
            begun.add(item["id"])
            return _of_item(item, is_new, event["type"] == "item.completed")
        case {"type": "message", "role": "assistant", "content": str(words)}:  # Gemini CLI.
            return [Step("piece", words)]
        case {"type": "tool_use", "tool_name": name, "parameters": arguments}:
            return [_call(name, arguments)]
        case {"type": "tool_result", "tool_id": _, "status": status}:
            return [_result(event.get("output") or event.get("error"), status == "error")]
        case {"type": "text" | "reasoning" as kind, "part": {"text": str(words)}}:  # OpenCode.
            return [Step("says" if kind == "text" else "thinks", words)]
        case {"type": "tool_use", "part": {"tool": name, "state": {"input": arguments} as state}}:
            outcome = state.get("output") or state.get("error")
            return [_call(name, arguments), _result(outcome, "error" in state)]
        case {"method": "session/update", "params": {"update": update}}:  # Any ACP agent.
            return _of_update(update)
        case {"jsonrpc": _}:
            return [Step("error", _text(event["error"]))] if "error" in event else []
        case {"type": "error", "message": error} | {"type": str(), "error": {**error}}:
            return [Step("error", _text(error))]
        case {"type": str(kind)} if kind.startswith(("thread.", "turn.", "item.")):
            return []
        case {"type": str()} if event.keys() & {"session_id", "sessionID", "timestamp"}:
            return []  # Counts of tokens and the like, which the spend sums up.
    return None


def _of_block(block: object) -> list[Step]:
    match block:
        case {"type": "text", "text": str(words)}:
            return [Step("says", words)]
        case {"type": "thinking", "thinking": str(words)}:
            return [Step("thinks", words)]
        case {"type": "tool_use", "name": name, "input": arguments}:
            return [_call(name, arguments)]
        case {"type": "tool_result", "content": content, **rest}:
            return [_result(content, bool(rest.get("is_error")))]
    return []


def _of_item(item: dict[str, Any], is_new: bool, is_done: bool) -> list[Step]:
    """Codex may tell of an item twice: as it starts, and when it is done."""
    match item:
        case {"type": "agent_message" | "reasoning" as kind, "text": str(words)}:
            return [Step("thinks" if kind == "reasoning" else "says", words)] * is_done
        case {"type": "error"}:
            return [Step("error", _text(item))] * is_done
    plain = {key: item[key] for key in item if key not in ("id", "type", "status")}
    name, arguments = ("shell", item["command"]) if "command" in item else (item["type"], plain)
    result = _result(item.get("aggregated_output"), bool(item.get("exit_code")))
    return [_call(name, arguments)] * is_new + [result] * is_done


def _of_update(update: object) -> list[Step]:
    match update:
        case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(words)}}:
            return [Step("piece", words)]
        case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(words)}}:
            return [Step("thinks", words)]
        case {"sessionUpdate": "tool_call" | "tool_call_update" as kind, **call}:
            arguments, status = call.get("rawInput") or call.get("title", ""), call.get("status")
            steps = [_call(call.get("kind", "tool"), arguments)] * (kind == "tool_call")
            outcome = _result(call.get("content") or call.get("rawOutput"), status == "failed")
            return steps + [outcome] * (status in ("completed", "failed"))
    return []


def _call(name: object, arguments: object) -> Step:
    if isinstance(arguments, dict) and "command" not in arguments:
        arguments = "\n".join(f"{key}: {_text(each)}" for key, each in arguments.items())
    return Step("tool", _text(arguments), str(name))


def _result(content: object, is_error: bool) -> Step:
    return Step("error" if is_error else "result", _text(content or ""))


def _text(value: object) -> str:
    match value:
        case str():
            return value
        case {"text": inner} | {"command": inner} | {"message": inner} | {"content": inner}:
            return _text(inner)
        case {"data": {"message": inner}}:
            return _text(inner)
        case list():
            return "\n".join(map(_text, value))
    return json.dumps(value, ensure_ascii=False)
