"""Tells the owner of rules that are off because their author's token is gone."""

from hub.rules.context import RuleContext
from hub.rules.repository import Entry, RuleRepository
from hub.rules.state_text import listing

CHECK_EVERY = 60.0
"""Another process revokes a token, and nothing announces that one has expired."""


class RevokedAuthors:
    """Keeps one problem for each such token, until its rules are taken over, disabled or deleted."""

    def __init__(self, context: RuleContext, repository: RuleRepository) -> None:
        self._context = context
        self._repository = repository
        self._reported: set[str] = set()

    def check_soon(self) -> None:
        self._context.scheduler.within(self, 0.1, self._check)  # Once for many rules that load together.

    def _check(self) -> None:
        context, by_token, stopped = self._context, dict[int, list[Entry]](), set[str]()
        for entry in self._repository.entries.values():
            if entry.author.token_id is not None and entry.rule.enabled:
                by_token.setdefault(entry.author.token_id, []).append(entry)
        for token_id, entries in by_token.items():
            if context.tokens.is_revoked(entries[0].author) and (
                rules := [each.rule for each in entries if not self._repository.is_stopped(each)]
            ):
                stopped.add(key := f"rules_of_token:{token_id}")
                token = entries[0].made_by.partition(":")[2]
                text = (
                    f"The token '{token}' was revoked or has expired, so its rules are off: "
                    f"{listing([rule.name for rule in rules])}. Save each again to take it over, or delete it."
                )
                context.problems.report(key, text, urgent=any(rule.urgent for rule in rules))
        for key in self._reported - stopped:
            context.problems.settle(key)
        self._reported = stopped
        if by_token:
            context.scheduler.after(self, CHECK_EVERY, self._check)
