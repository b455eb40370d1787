"""From tokens to dollars."""

from contextlib import suppress
from typing import NamedTuple

from harness.manifest import AgentConfig
from harness.model import Spend
from harness.search.budget import TOKENS_PER_UNPRICED_DOLLAR


class Usage(NamedTuple):
    input: int = 0  # Cached tokens included.
    output: int = 0  # Reasoning included.
    cache_read: int = 0
    cache_write: int = 0


def price(usage: Usage, model: str | None, config: AgentConfig, url: str | None = None) -> Spend:
    tokens = usage.input + usage.output
    if own := config.price:
        cached = own.input if own.cached is None else own.cached
        fresh = usage.input - usage.cache_read
        usd = fresh * own.input + usage.cache_read * cached + usage.output * own.output
        return Spend(usd / 1e6, tokens)
    return Spend(_listed_price(usage, model, url) if model else None, tokens)


def caveat(model: str | None, config: AgentConfig, url: str | None = None) -> str:
    """For `check`: empty if the model's tokens can be priced."""
    if price(Usage(), model, config, url).usd is not None:
        return ""
    return (
        f"; the price of {model or 'its model'} is unknown, so unless it reports a cost or you set"
        f" budget.tokens, each dollar of budget.usd allows {TOKENS_PER_UNPRICED_DOLLAR:,} tokens"
    )


def uses_up(spend: Spend, allowance: Spend) -> str | None:
    """The key of the cap whose share is gone."""
    if allowance.tokens is not None and (spend.tokens or 0) >= allowance.tokens:
        return "budget.tokens"
    if allowance.usd is None:
        return None
    if spend.usd is None and allowance.tokens is None:
        spend = Spend((spend.tokens or 0) / TOKENS_PER_UNPRICED_DOLLAR)
    return "budget.usd" if (spend.usd or 0) >= allowance.usd else None


def _listed_price(usage: Usage, model: str, url: str | None) -> float | None:
    import genai_prices  # Late: it takes longer to import than most commands to run.

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    # A gateway that the table does not know is taken to charge what the model's maker does.
    for name, address in dict.fromkeys([(model, url), (model.rpartition("/")[2], None)]):
        with suppress(LookupError, ValueError):
            return float(
                genai_prices.calc_price(counts, name, provider_api_url=address).total_price
            )
    return None
