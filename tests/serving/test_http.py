import pytest

from pickwell.limits import MAX_BODY_BYTES
from pickwell_functions.recommend import handler
from tests.calls import call

ROUTE = "/v1/sites/default/recommendations"


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"{", 400, "body"),
        (b"\xff\xfe", 400, "body"),
        (b"[]", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b'{"items": "a"}', 400, "items"),
        (b'{"items": [17]}', 400, "items.0"),
        (b'{"items": ["\\ud800"]}', 400, "body"),
        (b'{"features": {"age": NaN}}', 400, "features.age"),
        (b'{"features": {"age": 1e999}}', 400, "features.age"),
        (b'{"features": {"age": [1]}}', 400, "features.age"),
        (b'{"limit": 1000000000}', 400, "limit"),
        (b'{"limit": true}', 400, "limit"),
        (b'{"limt": 3}', 400, "limt"),
        (b'{"promoted": [["a", NaN]]}', 400, "promoted.0"),
        (b" " * (MAX_BODY_BYTES + 1), 413, "body"),
    ],
    ids=lambda value: repr(value)[:32],
)
def test_bad_body_is_refused_by_field(site, body, status, named):
    answer = call(handler, "POST", ROUTE, body)
    assert answer.status == status
    assert answer.body["error"]["message"].startswith(named)


@pytest.mark.parametrize("query", [{"limit": "0"}, {"limit": "ten"}, {"explain": "perhaps"}, {"client": "x" * 999}])
def test_bad_query_is_refused_by_field(site, query):
    answer = call(handler, "GET", ROUTE, query=query)
    assert answer.status == 400
    assert answer.body["error"]["message"].startswith(*query)


@pytest.mark.parametrize("path", ["/v1/sites/other/recommendations", "/nowhere"])
def test_unknown_site_or_route_is_not_found(site, path):
    answer = call(handler, "GET", path)
    assert (answer.status, answer.body["error"]["code"]) == (404, "not_found")


@pytest.mark.parametrize(("method", "body"), [("OPTIONS", None), ("GET", None), ("POST", b"{")])
def test_only_the_sites_own_origins_may_read_answers(site, method, body):
    def allowed(origin):
        return call(handler, method, ROUTE, body, headers={"origin": origin}).headers.get("Access-Control-Allow-Origin")

    assert allowed("http://localhost:3000") == "http://localhost:3000"
    site.update_settings(lambda settings: settings.changed("origins", ["https://shop.example"]))
    assert allowed("https://shop.example") == "https://shop.example"
    assert allowed("http://localhost:3000") is None
