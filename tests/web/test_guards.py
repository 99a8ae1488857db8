"""Every route to a guarded move, through the page."""

from tests.commands.test_guard_matrix import SCOPES, guarded, tool_calls  # noqa: F401
from tests.support.house import new_token
from tests.web.browser import signed_in


async def test_no_guarded_move_passes_the_page_without_admin_and_a_confirmation(guarded):  # noqa: F811
    calls, waiting = await tool_calls(guarded), {}
    tokens = {scope: await new_token(guarded.folder, f"page-{scope}", scope) for scope in SCOPES}
    async with signed_in(guarded, tokens.pop("admin")) as admin:
        for route, (tool, arguments) in calls.items():
            waiting[route] = (await admin.post(f"/web/tools/{tool}", json=arguments)).json()["confirm_token"]
        yes = {"token": waiting["raw"]}
        for scope, token in tokens.items():
            async with signed_in(guarded, token) as http:
                for route, (tool, arguments) in calls.items():
                    assert (await http.post(f"/web/tools/{tool}", json=arguments)).status_code == 403, (route, scope)
                assert (await http.post("/web/tools/confirm", json=yes)).is_client_error
        assert guarded.sim.writes == []

        assert (await admin.post("/web/tools/confirm", json=yes)).is_success
        assert (await admin.post("/web/tools/confirm", json=yes)).is_client_error
    assert len(guarded.sim.writes) == 1
