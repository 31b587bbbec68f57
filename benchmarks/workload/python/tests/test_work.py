import work


def test_every_part_counts():
    assert work.digits(11) == 24 * 12
