"""The hub's own problems."""

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.core import Hub
from hub.errors import look_up
from hub.operations import Operations, Reply
from hub.problems import Problem
from hub.times import stamp

OPERATIONS = Operations[Hub]()


@OPERATIONS.add(Scope.READ)
async def list_problems(hub: Hub, caller: Caller, offset: Offset = 0) -> Reply:
    """What is wrong with the hub itself, newest first: something owed, a rule without its target, a failing store."""

    def show(problem: Problem) -> Reply:
        shown = {"problem": problem.id, "text": problem.text, "since": stamp(problem.since, hub.home.timezone)}
        return shown | ({"entities": problem.entities} if problem.entities else {})

    return page("problems", visible_problems(hub, caller), offset, 100, show)


@OPERATIONS.add(Scope.ADMIN)
async def dismiss_problem(hub: Hub, caller: Caller, problem: str) -> Reply:
    """Stop showing a problem. This repairs nothing."""
    look_up({each.id: each for each in visible_problems(hub, caller)}, problem, "problem")
    hub.problems.dismiss(problem)
    return {"dismissed": problem}


def visible_problems(hub: Hub, caller: Caller) -> list[Problem]:
    def visible(problem: Problem) -> bool:
        entities = [hub.registry.everything.get(each) for each in problem.entities]
        return all(caller.sees(each) if each else not caller.limited for each in entities or [None])

    return list(filter(visible, hub.problems.standing()))
