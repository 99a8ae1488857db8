"""What each rule knew of its condition, kept so that a restart neither repeats nor loses anything."""

from msgspec import Struct, field

from hub.conditions import UNREADABLE, Reference
from hub.model import Value
from hub.rules.bound_rule import BoundRule, PastRuns, Trigger
from hub.rules.condition_timing import Match
from hub.rules.rule import OUTAGE_FIELDS
from hub.store import Store


class _State(Struct, kw_only=True, omit_defaults=True):
    conditions: tuple[str | None, str | None]
    """`when` and `armed_by`. With other conditions, none of this applies."""
    matches: dict[str, Match] = {}
    armed: set[str] = set()
    keeping: dict[str, str] = {}
    gaps: dict[str, float] = {}
    next_run: float | None = None
    past_runs: PastRuns = field(default_factory=PastRuns)
    stopped_at: float = 0
    """0 while the hub runs, and so after a crash."""


class SavedState:
    """One document for each rule in force. A rule that only raises alerts has those, and needs none."""

    def __init__(self, store: Store) -> None:
        self.by_rule = store.documents("rule_states", _State)

    def resume(self, bound: BoundRule, at_start: bool) -> None:
        """Go on from where a rule was before an edit, or before the hub's start."""
        state = self.by_rule.get(bound.rule.name)
        if state is None or state.conditions != (bound.rule.when, bound.rule.armed_by):
            return
        bound.matches, bound.armed, bound.keeping = dict(state.matches), set(state.armed), dict(state.keeping)
        if not at_start:
            bound.gaps = dict(state.gaps)
        elif not bound.rule.momentary:
            for subject in dict.fromkeys((*bound.matches, *bound.subjects())):
                _bridge_restart(bound, subject, state)

    def save(self, bound: BoundRule, stopped_at: float = 0) -> None:
        """This copies nothing: the document shares the rule's own tables, and is encoded when it is written."""
        rule = bound.rule
        if rule.raises_alerts and not (rule.steps or rule.armed_by):
            self.by_rule.pop(rule.name, None)
            return
        self.by_rule[rule.name] = _State(
            conditions=(rule.when, rule.armed_by),
            matches=bound.matches,
            armed=bound.armed,
            keeping=bound.keeping,
            gaps=bound.gaps,
            next_run=bound.next_run,
            past_runs=bound.past_runs,
            stopped_at=stopped_at,
        )


def _bridge_restart(bound: BoundRule, subject: str, state: _State) -> None:
    """Every match is stored. So a subject without one, whose readings were known, did not match."""
    heard = min((entity.reported_at for entity in bound.involved(subject)), default=0)
    known_until = state.stopped_at or heard

    def read_last_known(reference: Reference) -> Value:
        entity = bound.owner(Trigger(subject), reference)
        return entity.state.get(reference.field) if entity and reference.field not in OUTAGE_FIELDS else UNREADABLE

    if match := bound.matches.get(subject):
        bound.matches[subject] = match.unknown_from(known_until)
    elif bound.judge(subject, read_last_known) is not None:
        bound.gaps[subject] = state.gaps.get(subject, known_until) if state.stopped_at else heard
