from pickwell_training.events.ingest import ingest
from tests.events.shop import DAY, MIDNIGHT, archived, configure, event, record, tally


def test_site_without_events_has_empty_tallies(shop):
    assert tally(shop) == {}
    assert archived(shop, "id") == []


def test_ten_thousand_store_clicks_count_as_one_honest_visit(shop):
    record(shop, event("impression", "b", position=1), event("go_to_store", "b", position=1), visitor=2)
    for batch in range(10):
        record(shop, *(event("go_to_store", position=1 + n) for n in range(1000)), at=MIDNIGHT + batch)
    ingest(shop.store)
    assert tally(shop, by="item_id")["a"] == 10_000
    assert tally(shop, "counted", "item_id, action, position") == {
        (item, action, 1): 1 for item in "ab" for action in ("impression", "go_to_store")
    }


def test_visitor_counts_again_on_the_next_day(shop):
    for at in (MIDNIGHT - 2, MIDNIGHT - 1, MIDNIGHT):
        record(shop, event(), at=at)
    ingest(shop.store)
    assert tally(shop, "counted")["select"] == 2


def test_first_votes_of_the_day_count_and_a_new_cap_recounts_history(shop):
    record(shop, event(item_id="c"), event(item_id="a"), event(item_id="b"))
    ingest(shop.store)
    assert tally(shop, "counted")["select"] == 3
    configure(shop, "tracking.votes_per_day", 2)
    ingest(shop.store)
    assert tally(shop, "counted", "item_id") == {"c": 2, "a": 2}


def test_deselect_after_a_store_click_is_no_complaint(shop):
    record(shop, event("go_to_store", attribute=None), event("deselect"), event("deselect", "b"))
    record(shop, event("deselect"), visitor=2)
    ingest(shop.store)
    assert (tally(shop)["deselect"], tally(shop, "counted")["deselect"]) == (3, 2)


def test_votes_and_their_impression_share_the_position_that_was_clicked(shop):
    record(shop, event("impression", position=9), event("impression", position=2), event(position=2), event("view"))
    ingest(shop.store)
    assert tally(shop, "counted", "action, position") == {("impression", 2): 1, ("select", 2): 1, ("view", 2): 1}


def test_exposure_is_archived_and_not_tallied(shop):
    record(shop, {"action": "exposure", "list_id": "signed", "detail": "hybrid 3"}, at=MIDNIGHT + DAY)
    ingest(shop.store)
    assert archived(shop, "action, list_id, detail") == [("exposure", "signed", "hybrid 3")]
    assert tally(shop) == tally(shop, "counted") == {}
