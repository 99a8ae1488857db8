"""Tools' replies as resources, for clients that let the person attach them to a conversation."""

from typing import Any
from urllib.parse import quote, unquote

import mcp_types as types
from mcp.shared.exceptions import MCPError

from bridge.mcp.tools import Context, caller_of
from bridge.tools.toolbox import Answer, Toolbox, encode
from hub.errors import Refused

HOME, DOCS = "lintel://home", "lintel://docs/"
_JSON, _MARKDOWN = "application/json", "text/markdown"


class Resources:
    """Read through the tools, with the caller's rights and rate."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def list(self, context: Context, params: object) -> types.ListResourcesResult:
        caller = caller_of(context)
        topics = (await self._toolbox.answer(caller, "get_docs", {})).body.get("topics", ())
        listed = {HOME: "The house now"} | {DOCS + quote(topic): f"Docs: {topic}" for topic in topics}
        for uri, (controller, resource, operation) in self._of_adapters().items():
            answer = await self._toolbox.answer(caller, "query_platform", {"controller": controller})
            if any(each["name"] == operation for each in answer.body.get("operations", ())):
                listed[uri] = f"The {resource} of {controller}"
        return types.ListResourcesResult(
            resources=[
                types.Resource(uri=uri, name=name, mime_type=_MARKDOWN if uri.startswith(DOCS) else _JSON)
                for uri, name in listed.items()
            ]
        )

    async def list_templates(self, context: Context, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read(self, context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        answer = await self._toolbox.answer(caller_of(context), *self._call_for(params.uri))
        if answer.error:
            code = types.INVALID_PARAMS if isinstance(answer.error, Refused) else types.INTERNAL_ERROR
            raise MCPError(code, answer.text)
        parts = _page_and_notes(answer) if params.uri.startswith(DOCS) else {_JSON: answer.text}
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, mime_type=kind, text=parts[kind]) for kind in parts]
        )

    def _of_adapters(self) -> dict[str, tuple[str, str, str]]:
        """Return each one's controller, name and read operation, by its URI."""
        return {
            f"lintel://{resource}/{name}": (name, resource, operation)
            for name, controller in self._toolbox.hub.controllers.items()
            for resource, operation in controller.adapter.resources.items()
        }

    def _call_for(self, uri: str) -> tuple[str, dict[str, Any]]:
        if uri == HOME:
            return "get_overview", {}
        if uri.startswith(DOCS):
            return "get_docs", {"topic": unquote(uri.removeprefix(DOCS))}
        if found := self._of_adapters().get(uri):
            return "query_platform", {"controller": found[0], "operation": found[2]}
        raise MCPError(types.INVALID_PARAMS, "There is no such resource. `resources/list` names them.")


def _page_and_notes(answer: Answer) -> dict[str, str]:
    """The household's notes stay apart from the page, so that none can pass for a part of it."""
    page = {_MARKDOWN: answer.body["text"]} if "text" in answer.body else {}
    rest = {name: value for name, value in answer.body.items() if name not in ("topic", "text")}
    return page | ({_JSON: encode(rest)} if rest else {})
