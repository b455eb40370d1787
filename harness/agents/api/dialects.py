"""The four wire formats: chat completions, OpenAI's responses, Anthropic's messages, Gemini's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

from harness.agents.pricing import Usage, anthropic_usage, count
from harness.agents.readers import Json


class Question(NamedTuple):
    model: str | None
    turns: Sequence[str]  # The user's and the model's, in turn.
    temperature: float | None
    max_tokens: int | None
    effort: str | None


class Reply(NamedTuple):
    text: str
    stop: str | None  # The provider's word for why it ended.
    usage: Usage | None  # None unless the count is final.
    reasoned: bool = False
    usd: float | None = None
    error: str | None = None  # One that the server sent after it had answered 200.
    is_whole: bool = True  # False if the connection ended before the server had said everything.

    @property
    def is_cut_off(self) -> bool:
        stops = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
        return str(self.stop).lower() in stops


class Dialect(ABC):
    keys: tuple[str, ...]  # The variables that may hold the key.
    url_variable: str
    url: str
    longest_answer = 64_000  # In tokens, unless the user sets max_tokens.
    # Fields that some servers refuse, each with the one to try in its place, if any.
    optional: dict[str, str | None] = {"temperature": None, "stream": None}

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def request(self, question: Question) -> tuple[str, Json]:
        """The path and the body. Fields that are None are left out."""

    @abstractmethod
    def reply(self, events: Sequence[Json]) -> Reply:
        """From a stream's events, or from the one body of a server that does not stream."""


class ChatCompletions(Dialect):
    keys, url_variable, url = ("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1"
    optional = Dialect.optional | {"stream_options": None, "max_tokens": "max_completion_tokens"}

    def request(self, question: Question) -> tuple[str, Json]:
        return "/chat/completions", {
            "model": question.model,
            "messages": _messages(question),
            "temperature": question.temperature,
            "max_tokens": question.max_tokens,
            "reasoning_effort": question.effort,
            "stream": True,
            "stream_options": {"include_usage": True},
        }

    def reply(self, events: Sequence[Json]) -> Reply:
        choices = [each["choices"][0] for each in events if each.get("choices")]
        parts = [each.get("delta") or each.get("message") or {} for each in choices]
        counts, stop = _last(events, "usage") or {}, _last(choices, "finish_reason")
        usage, thought = _openai_usage(counts, "prompt_tokens", "completion_tokens")
        error = _last([*events, *choices], "error") or (stop == "error" and "finish_reason: error")
        return Reply(
            "".join(_text(each.get("content")) for each in parts),
            stop,
            usage,
            bool(thought or _last(parts, "reasoning_content") or _last(parts, "reasoning")),
            _cost(counts),
            str(error) if error else None,
        )


class Responses(Dialect):
    keys, url_variable, url = ("OPENAI_API_KEY",), "OPENAI_BASE_URL", ChatCompletions.url

    def request(self, question: Question) -> tuple[str, Json]:
        return "/responses", {
            "model": question.model,
            "input": _messages(question),
            "temperature": question.temperature,
            "max_output_tokens": question.max_tokens,
            "reasoning": question.effort and {"effort": question.effort},
            "store": False,
            "stream": True,
        }

    def reply(self, events: Sequence[Json]) -> Reply:
        response = _last(events, "response") or events[-1]
        items = response.get("output") or [each["item"] for each in events if "item" in each]
        written = "".join(_text(e.get("content")) for e in items if e["type"] == "message")
        deltas = (e["delta"] for e in events if e.get("type") == "response.output_text.delta")
        counts = response.get("usage") or {}
        usage, thought = _openai_usage(counts, "input_tokens", "output_tokens")
        stop = (response.get("incomplete_details") or {}).get("reason") or (usage and "completed")
        errors = (each for each in events if each.get("type") == "error")
        error = response.get("error") or next(errors, None)
        return Reply(
            "".join(deltas) or written,
            stop or None,
            usage,
            thought > 0 or any(each["type"] == "reasoning" for each in items),
            _cost(counts),
            str(error) if error else None,
        )


class Messages(Dialect):
    keys = ("ANTHROPIC_API_KEY",)
    url_variable, url = "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
    longest_answer = 32_000

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-api-key": key or "", "anthropic-version": "2023-06-01"}

    def request(self, question: Question) -> tuple[str, Json]:
        return "/v1/messages", {
            "model": question.model,
            "messages": _messages(question),
            "temperature": question.temperature and min(question.temperature, 1),
            "max_tokens": question.max_tokens or self.longest_answer,  # Required here.
            "output_config": question.effort and {"effort": question.effort},
            "stream": True,
        }

    def reply(self, events: Sequence[Json]) -> Reply:
        parts: list[Json] = []
        counts: Json = {}
        for event in events:
            message = event.get("message") or event
            parts += [event.get("content_block") or event.get("delta") or message]
            parts += message.get("content") or []
            counts |= {k: v for k, v in (message.get("usage") or {}).items() if v is not None}
        stop, error = _last(parts, "stop_reason"), _last(events, "error")
        return Reply(
            _text(parts),
            stop,
            # Until the stop, the count of output is a placeholder.
            anthropic_usage(counts) if stop and counts else None,
            any("thinking" in each.get("type", "") for each in parts),
            error=error and str(error),
        )


class Gemini(Dialect):
    keys = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    url_variable, url = "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"
    optional = {}

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key or ""}

    def request(self, question: Question) -> tuple[str, Json]:
        turns = zip(cycle(["user", "model"]), question.turns)
        settings = {
            "temperature": question.temperature,
            "maxOutputTokens": question.max_tokens,
            "thinkingConfig": question.effort and {"thinkingLevel": question.effort},
        }
        return f"/v1beta/models/{question.model}:streamGenerateContent?alt=sse", {
            "contents": [{"role": role, "parts": [{"text": text}]} for role, text in turns],
            "generationConfig": {key: each for key, each in settings.items() if each is not None},
        }

    def reply(self, events: Sequence[Json]) -> Reply:
        candidates = [each["candidates"][0] for each in events if each.get("candidates")]
        parts = [part for each in candidates for part in each.get("content", {}).get("parts", [])]
        blocked = (_last(events, "promptFeedback") or {}).get("blockReason")
        stop, error = _last(candidates, "finishReason") or blocked, _last(events, "error")
        counts = _last(events, "usageMetadata")
        thought = count(counts, "thoughtsTokenCount")
        usage = Usage(
            count(counts, "promptTokenCount"),
            count(counts, "candidatesTokenCount") + thought,
            count(counts, "cachedContentTokenCount"),
        )
        return Reply(
            _text([each for each in parts if not each.get("thought")]),
            stop,
            usage if stop and counts else None,
            thought > 0,
            error=error and str(error),
        )


DIALECTS: dict[str, Dialect] = {
    "openai": ChatCompletions(),
    "responses": Responses(),
    "anthropic": Messages(),
    "gemini": Gemini(),
}


def _messages(question: Question) -> list[Json]:
    turns = zip(cycle(["user", "assistant"]), question.turns)
    return [{"role": role, "content": text} for role, text in turns]


def _last(parts: Sequence[Json], name: str) -> Any:
    return next((each[name] for each in reversed(parts) if each.get(name)), None)


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(each.get("text") or "" for each in content)
    return str(content or "")


def _openai_usage(counts: Json, input_name: str, output_name: str) -> tuple[Usage | None, int]:
    """Also gives the tokens of reasoning."""
    sent, details = count(counts, input_name), counts.get(f"{input_name}_details")
    # Some servers count reasoning in the total alone.
    written = max(count(counts, output_name), count(counts, "total_tokens") - sent)
    read = min(count(details, "cached_tokens"), sent)
    usage = Usage(sent, written, read, min(count(details, "cache_write_tokens"), sent - read))
    thought = count(counts.get(f"{output_name}_details"), "reasoning_tokens")
    return usage if sent + written else None, thought


def _cost(counts: Json) -> float | None:
    costs: list[Any] = [counts.get("cost")]
    if counts.get("is_byok"):  # OpenRouter's own cost is then only its fee.
        costs.append((counts.get("cost_details") or {}).get("upstream_inference_cost"))
    is_known = all(isinstance(each, int | float) and 0 <= each < 1e6 for each in costs)
    return float(sum(costs)) if is_known else None
