import pytest

from shipway.binaries.signature import sign
from shipway.errors import ShipwayError


def test_a_file_that_cannot_be_signed_is_named_with_the_cause_and_kept(tmp_path):
    library = tmp_path / "libcore.dylib"
    library.write_bytes(b"junk")
    with pytest.raises(ShipwayError, match=r"libcore\.dylib could not be signed \(.*Mach-O header") as raised:
        sign(library)
    assert "Traceback" not in str(raised.value)
    assert library.read_bytes() == b"junk"
