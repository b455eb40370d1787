"""What an agent's name, as `--agent` takes it, stands for, and what such an agent can do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from harness.manifest import AgentConfig, Manifest

# A coding CLI, one that speaks the Agent Client Protocol, direct calls of a model, the user's own
# command, or the tuner of constants.
AgentKind = Literal["cli", "acp", "api", "shell", "tuner"]

_KINDS: dict[str | None, AgentKind] = {None: "shell", "acp": "acp", "api": "api", "tuner": "tuner"}
_CONTINUING = ("claude", "codex", "gemini", "opencode")


@dataclass(frozen=True)
class ResolvedAgent:
    name: str
    config: AgentConfig  # Its `use` is set for every kind but shell.

    @property
    def kind(self) -> AgentKind:
        return _KINDS.get(self.config.use and self.config.use.partition(":")[0], "cli")

    @property
    def is_free(self) -> bool:
        """Whether it is known to cost nothing, so that no cap on spending applies to it."""
        return self.kind == "tuner" or self.config.model_free

    @property
    def is_keyless(self) -> bool:
        """Whether it is a command that is given nothing to pay with."""
        may_read_a_key = self.config.read and not self.is_free
        return self.kind == "shell" and not (self.config.env or may_read_a_key)

    @property
    def reads_prompts(self) -> bool:
        return not self.is_free

    @property
    def can_review(self) -> bool:
        """Nothing says that a shell command can do more than edit."""
        return self.kind in ("cli", "acp", "api")

    @property
    def has_tools(self) -> bool:
        """Whether it can run commands, such as `harness eval`, during its session."""
        return self.kind in ("cli", "acp", "shell") and self.config.use != "aider"

    @property
    def is_held_to_share(self) -> bool:
        """Whether its session ends at its share of the budget. A command may report too late."""
        return self.kind not in ("shell", "acp")

    @property
    def can_continue(self) -> bool:
        """Whether a session can go on from the conversation of an earlier one."""
        return self.config.use in _CONTINUING and self.config.conversation_tokens > 0


def resolve(name: str, manifest: Manifest) -> ResolvedAgent:
    """Every name resolves, since a stored run may name an agent that the manifest has since lost.

    Whether the agent exists is found out when it is to work.
    """
    base, _, rest = name.partition(":")
    if config := manifest.agents.get(name):
        config = config if config.shell else config.model_copy(update={"use": config.use or base})
    elif base == "acp":
        config = manifest.agents.get(base, AgentConfig()).model_copy(update={"use": name})
    elif (config := manifest.agents.get(base)) and not config.shell:
        config = config.model_copy(
            update={"use": config.use or base, "model": rest or config.model}
        )
    elif base == "shell":
        config = AgentConfig(shell=rest if rest.strip() else None)
    else:
        config = AgentConfig(use=base, model=rest or None)
    return ResolvedAgent(name, config)


def reviewer_of(manifest: Manifest, agents: Iterable[str]) -> str | None:
    """As `search.reviewer` says. Unset, the first agent that can review, if not isolated."""
    reviewer = manifest.search.reviewer
    if "reviewer" not in manifest.search.model_fields_set and not manifest.evaluator.isolated:
        reviewer = next((name for name in agents if resolve(name, manifest).can_review), None)
    return None if str(reviewer).lower() == "none" else reviewer


def default_agent(manifest: Manifest) -> str:
    """The problem's own agent that can spend nothing, or else the tuner."""
    agents = [resolve(name, manifest) for name in manifest.agents]
    keyless = sorted((each for each in agents if each.is_keyless), key=lambda it: not it.is_free)
    return keyless[0].name if keyless else "tuner"
