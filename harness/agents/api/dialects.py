"""The three wire formats: chat completions, Anthropic's messages, and Gemini's."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

from harness.agents.pricing import Usage, anthropic_usage, count

Json = dict[str, Any]


class Question(NamedTuple):
    model: str | None
    turns: Sequence[str]  # The user's and the model's, in turn.
    temperature: float
    max_tokens: int | None
    effort: str | None


class Reply(NamedTuple):
    text: str
    stop: str  # The provider's word for why it ended.
    usage: Usage | None
    reasoned: bool = False
    usd: float | None = None

    @property
    def is_cut_off(self) -> bool:
        return self.stop.lower() in ("length", "max_tokens", "model_context_window_exceeded")


class Dialect:
    name: str
    keys: tuple[str, ...]  # The variables that may hold the key.
    url_variable: str
    url: str
    # Fields that some models refuse, each with the one to try in its place, if any.
    optional: dict[str, str | None] = {"temperature": None}

    def headers(self, key: str | None) -> dict[str, str]:
        raise NotImplementedError

    def request(self, question: Question) -> tuple[str, Json]:
        """The path and the body. Fields that are None are left out."""
        raise NotImplementedError

    def reply(self, body: Json) -> Reply:
        raise NotImplementedError


class ChatCompletions(Dialect):
    name, keys = "openai", ("OPENAI_API_KEY",)
    url_variable, url = "OPENAI_BASE_URL", "https://api.openai.com/v1"
    optional = {"temperature": None, "max_tokens": "max_completion_tokens"}

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def request(self, question: Question) -> tuple[str, Json]:
        return "/chat/completions", {
            "model": question.model,
            "messages": _messages(question),
            "temperature": question.temperature,
            "max_tokens": question.max_tokens,
            "reasoning_effort": question.effort,
        }

    def reply(self, body: Json) -> Reply:
        choice, counts = (body["choices"] or [{}])[0], body.get("usage") or {}
        message = choice.get("message") or {}
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(each.get("text", "") for each in content)
        sent, written = count(counts, "prompt_tokens"), count(counts, "completion_tokens")
        # Some servers count reasoning in the total alone.
        written = max(written, count(counts, "total_tokens") - sent)
        cached = count(counts.get("prompt_tokens_details"), "cached_tokens")
        thought = count(counts.get("completion_tokens_details"), "reasoning_tokens")
        cost = counts.get("cost")
        return Reply(
            str(content),
            str(choice.get("finish_reason")),
            Usage(sent, written, min(cached, sent)) if sent + written else None,
            bool(thought or message.get("reasoning_content") or message.get("reasoning")),
            float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
        )


class Messages(Dialect):
    name, keys = "anthropic", ("ANTHROPIC_API_KEY",)
    url_variable, url = "ANTHROPIC_BASE_URL", "https://api.anthropic.com"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-api-key": key or "", "anthropic-version": "2023-06-01"}

    def request(self, question: Question) -> tuple[str, Json]:
        return "/v1/messages", {
            "model": question.model,
            "messages": _messages(question),
            "temperature": min(question.temperature, 1),
            "max_tokens": question.max_tokens or 32_000,  # Required here.
            "output_config": question.effort and {"effort": question.effort},
        }

    def reply(self, body: Json) -> Reply:
        blocks = body["content"]
        return Reply(
            "".join(each["text"] for each in blocks if each["type"] == "text"),
            str(body.get("stop_reason")),
            anthropic_usage(body["usage"]) if body.get("usage") else None,
            any("thinking" in each["type"] for each in blocks),
        )


class Gemini(Dialect):
    name, keys = "gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY")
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
        return f"/v1beta/models/{question.model}:generateContent", {
            "contents": [{"role": role, "parts": [{"text": text}]} for role, text in turns],
            "generationConfig": {key: each for key, each in settings.items() if each is not None},
        }

    def reply(self, body: Json) -> Reply:
        counts, candidate = body["usageMetadata"], (body.get("candidates") or [{}])[0]
        parts = candidate.get("content", {}).get("parts", [])
        thought = count(counts, "thoughtsTokenCount")
        return Reply(
            "".join(each.get("text", "") for each in parts if not each.get("thought")),
            str(candidate.get("finishReason") or body.get("promptFeedback", {}).get("blockReason")),
            Usage(
                count(counts, "promptTokenCount"),
                count(counts, "candidatesTokenCount") + thought,
                count(counts, "cachedContentTokenCount"),
            ),
            thought > 0,
        )


DIALECTS = {each.name: each for each in (ChatCompletions(), Messages(), Gemini())}


def _messages(question: Question) -> list[Json]:
    turns = zip(cycle(["user", "assistant"]), question.turns)
    return [{"role": role, "content": text} for role, text in turns]
