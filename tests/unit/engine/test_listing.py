from shipway.engine.listing import Listing

ONE, TWO = "01" * 32, "fe" * 32


def listing(root, files):
    return Listing(root, list(files), list(files.values()))


def test_a_listing_tells_what_was_added_changed_and_removed_since_it_was_saved(tmp_path):
    listing(tmp_path, {"b": ONE, "c": ONE, "d": ONE, "f": "-> b"}).save(saved := tmp_path / "saved")
    now = listing(tmp_path, {"a": TWO, "b": ONE, "c": f"{ONE}+x", "e": "-> a", "f": "-> b", "g": ONE})
    changes = now.since(saved)
    assert dict(changes.added.items()) == {str(tmp_path / n): c for n, c in [("a", TWO), ("e", "-> a"), ("g", ONE)]}
    assert changes.outdated == {str(tmp_path / "c"): ONE, str(tmp_path / "d"): ONE}
    assert list(now.since(None).added.items()) == list(now.items())
