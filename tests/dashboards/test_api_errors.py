"""Whatever is wrong with a parameter, the answer is 400 and a sentence."""

import pytest

from ciwatch.models import ApiToken

pytestmark = pytest.mark.usefixtures("db", "home")


@pytest.mark.parametrize(
    ("query", "detail"),
    [
        ("limit=0", "Bad value for limit: input should be greater than or equal to 1; see /api/v1/docs."),
        ("limit=1001&offset=-1", "limit: input should be less than or equal to 1000; offset: input should be greater"),
        ("limit=ten", "limit: input should be a valid integer"),
    ],
)
def test_the_sentence_names_each_parameter_and_what_it_takes(client, query, detail):
    reply = client.get(f"/api/v1/flaky?{query}")
    assert reply.status_code == 400
    assert detail in reply.json()["detail"]


def test_no_parameter_of_any_route_gets_another_kind_of_error(client):
    tokens = {scope: {"Authorization": f"Bearer {ApiToken.issue(scope, scope)}"} for scope in ("act", "upload")}
    for path, operations in client.get("/api/v1/openapi.json").json()["paths"].items():
        address = "/".join("1" if part.startswith("{") else part for part in path.split("/"))
        headers = tokens["upload" if path.endswith("results") else "act"]
        for method, operation in operations.items():
            assert "400" in operation["responses"]
            asked = [each for each in operation["parameters"] if each["in"] == "query" and not each.get("deprecated")]
            for query in [{}, *({each["name"]: value} for each in asked for value in ("x\0", "9" * 30))]:
                reply = client.generic(method.upper(), address, '{"action": 1}', headers=headers, query_params=query)
                assert reply.status_code in (200, 400, 404), (path, query)
                assert reply.status_code == 200 or isinstance(reply.json()["detail"], str), (path, query)
