"""The class that Indigo loads, and its one web request."""

import hmac
import json
from typing import Any

from . import SWITCHES, automations, history, objects, plugins, scripts, system  # noqa: F401  (They fill CALLS.)
from .call_registry import CALLS, Host, plain
from .jobs import Refusal, explain

ANSWER_WITHIN = 0.3


def answer(host: Host, secret: str, body: str) -> dict[str, Any]:
    request = json.loads(body)
    # Every Indigo key reaches every plugin action, so Indigo's own check is not enough.
    if not hmac.compare_digest(str(request.get("secret")).encode(), secret.encode()):
        raise Refusal("The companion plugin refuses `companion_secret`. Use the one written with its bundle.")
    name, arguments = request["call"], request.get("arguments", {})
    if name not in CALLS:
        raise Refusal("The companion plugin is older than Lintel. Run `lintel indigo plugin` and install it again.")
    function, switch, at_once = CALLS[name]
    if switch and not host.allows(switch):
        raise Refusal(f"'{SWITCHES[switch]}' is off on the Mac, in Plugins > Lintel Companion > Configure.")
    if at_once:
        return dict(function(host, **arguments))
    job = host.jobs.start(name, lambda: plain(function(host, **arguments)))
    job.join(ANSWER_WITHIN)
    if not job.is_alive() and name not in scripts.RUNS_CODE:
        del host.jobs[job.id]
    return job.report()


def plugin_class(indigo: Any, secret: str) -> type:
    class Plugin(indigo.PluginBase):  # type: ignore[misc]
        """Answers Lintel's requests, and keeps the triggers that listen for its event."""

        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            self.host = Host(indigo)

        def rpc(self, action: Any, dev: Any = None, callerWaitingForResult: bool = True) -> dict[str, Any]:
            self.host.prefs = self.pluginPrefs
            try:
                reply = answer(self.host, secret, action.props.get("request_body", "{}"))
            except Exception as error:  # Left to Indigo, it would go out with its traceback.
                reply = {"status": "failed", "problem": explain(error)}
            return {"status": 200, "headers": {"Content-Type": "application/json"}, "content": json.dumps(reply)}

        def triggerStartProcessing(self, trigger: Any) -> None:
            self.host.listeners[trigger.id] = trigger

        def triggerStopProcessing(self, trigger: Any) -> None:
            self.host.listeners.pop(trigger.id, None)

    return Plugin
