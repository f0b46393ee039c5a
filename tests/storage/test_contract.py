"""One suite for both adapters of each port."""

import time

import pytest

from pickwell.storage.ports import INBOX, Swap

LATER = time.time() + 3600


def test_blob_comes_back_as_stored(any_store):
    assert any_store.blobs.get("a/b") is None
    any_store.blobs.put("a/b", b"\x00one")
    assert any_store.blobs.get("a/b").data == b"\x00one"


def test_unchanged_blob_is_not_fetched_again(any_store):
    blobs = any_store.blobs
    blobs.put("a", b"one")
    known = blobs.get("a")
    assert blobs.get("a", known) is known
    blobs.put("a", b"two")
    assert blobs.get("a", known).data == b"two"
    blobs.delete(["a"])
    assert blobs.get("a", known) is None


def test_conditional_write_loses_to_an_earlier_one(any_store):
    blobs = any_store.blobs
    assert not blobs.swap("a", '"never"', b"zero")
    assert blobs.swap("a", None, b"one")
    assert not blobs.swap("a", None, b"two")
    etag = blobs.get("a").etag
    assert blobs.swap("a", etag, b"six")
    assert not blobs.swap("a", etag, b"ten")
    assert blobs.get("a").data == b"six"


def test_listing_is_by_prefix_in_key_order(any_store):
    for key in ("s/b/2", "s/b/10", "s/bc", "s/a", "t/b"):
        any_store.blobs.put(key, b"123")
    assert [blob.key for blob in any_store.blobs.list("s/b")] == ["s/b/10", "s/b/2", "s/bc"]
    assert [(blob.size, blob.etag) for blob in any_store.blobs.list("t/")] == [(3, any_store.blobs.get("t/b").etag)]
    assert not list(any_store.blobs.list("none/"))


def test_files_go_up_and_come_down(any_store, tmp_path):
    (tmp_path / "up").write_bytes(b"x" * 3_000_000)
    any_store.blobs.upload("f", tmp_path / "up")
    assert any_store.blobs.download("f", tmp_path / "down")
    assert (tmp_path / "down").read_bytes() == b"x" * 3_000_000
    assert not any_store.blobs.download("absent", tmp_path / "none")


def test_deleting_and_purging_spare_current_blobs(any_store):
    blobs = any_store.blobs
    for key, data in (("p/kept", b"old"), ("p/kept", b"new"), ("p/gone", b"old")):
        blobs.put(key, data)
    blobs.delete(["p/gone", "p/never"])
    blobs.delete([])
    blobs.purge_history("p/")
    blobs.sweep()
    assert [(blob.key, blobs.get(blob.key).data) for blob in blobs.list("p/")] == [("p/kept", b"new")]


def test_record_changes_only_from_the_expected_value(any_store):
    records = any_store.records
    assert not records.swap("s", Swap("k", b"0", b"1"))
    assert records.swap("s", Swap("k", None, b"1"))
    assert not records.swap("s", Swap("k", None, b"2"))
    assert not records.swap("s", Swap("k", b"0", b"2"))
    assert records.swap("s", Swap("k", b"1", b"2"))
    assert (records.get("s", "k"), records.get("other", "k")) == (b"2", None)


def test_batches_larger_than_one_call_are_whole(any_store):
    records, wanted = any_store.records, {f"k{n}": b"%d" % n for n in range(130)}
    records.swap("s", Swap("k7", None, b"7"))
    records.swap("s2", Swap("k8", None, b"elsewhere"))
    assert records.swap_many("s", [Swap(key, None, value) for key, value in wanted.items()]) == ["k7"]
    assert records.get_many("s", [*wanted, "k1", "absent"]) == wanted == dict(records.scan("s"))
    records.delete("s", list(wanted)[1:])
    assert dict(records.scan("s")) == {"k0": b"0"}


def test_expired_record_reads_as_absent(any_store):
    records = any_store.ephemeral
    records.swap("s", Swap("k", None, b"old"), expires=time.time() - 5)
    records.add("c", "k", {"n": 1}, time.time() - 5)
    assert records.get("s", "k") is None
    assert records.get_many("s", ["k"]) == dict(records.scan("s")) == records.totals("c", ["k"]) == {}
    assert records.swap("s", Swap("k", None, b"new"), expires=LATER)
    records.sweep()
    assert records.get("s", "k") == b"new"


def test_adding_returns_the_new_totals(any_store):
    records = any_store.ephemeral
    assert records.add("s", "k", {"votes": 2, "pk": 1}, LATER) == {"votes": 2, "pk": 1}
    assert records.add("s", "k", {"votes": -1, "a:b c": 5}, LATER) == {"votes": 1, "a:b c": 5}
    assert records.totals("s", ["k", "absent"]) == {"k": {"votes": 1, "pk": 1, "a:b c": 5}}


def test_appended_records_reach_the_inbox_a_line_each(any_store):
    for record in (b"one", b"two"):
        any_store.events.append(record)
        any_store.events.seal()
    any_store.events.seal()
    inbox = b"".join(any_store.blobs.get(blob.key).data for blob in any_store.blobs.list(INBOX))
    assert sorted(inbox.split()) == [b"one", b"two"]


@pytest.mark.parametrize("key", ["../outside", "/etc/x", "a/../../b"])
def test_no_key_leaves_the_home(store, key):
    with pytest.raises(ValueError, match="leaves the store"):
        store.blobs.put(key, b"")
