"""Unpacking of good, damaged and hostile archives."""

import bz2
import errno
import gzip
import io
import lzma
import os
import random
import stat
import struct
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard

from shipway.archives import unpack as unpacking
from shipway.archives.unpack import is_archive, unpack
from shipway.errors import ShipwayError
from shipway.system.files import walk

TIME = 1_600_000_000
NOISE = random.Random(0).randbytes(3000)
COMPRESSORS = {
    ".tar": bytes,
    ".tar.gz": gzip.compress,
    ".tgz": gzip.compress,
    ".tar.bz2": bz2.compress,
    ".tbz2": bz2.compress,
    ".tar.xz": lambda data: lzma.compress(data, preset=0),
    ".txz": lambda data: lzma.compress(data, preset=0),
    ".tar.zst": zstandard.ZstdCompressor(write_checksum=True).compress,
}
posix = pytest.mark.skipif(os.name == "nt", reason="needs symlinks, modes and POSIX names")
both = pytest.mark.parametrize("suffix", [".tar", ".zip"])


def entry(name, kind, data=b"", mode=0o644, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mode, info.linkname, info.mtime = kind, len(data), mode, target, TIME
    return info, data


def file(name, data=b"data", mode=0o644):
    return entry(name, tarfile.REGTYPE, data, mode)


def folder(name, mode=0o755):
    return entry(name, tarfile.DIRTYPE, mode=mode)


def symlink(name, target):
    return entry(name, tarfile.SYMTYPE, target=target)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, target=target)


def pack(suffix, *entries):
    buffer = io.BytesIO()
    if suffix in COMPRESSORS:
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for info, data in entries:
                tar.addfile(info, io.BytesIO(data))
        return COMPRESSORS[suffix](buffer.getvalue())
    with zipfile.ZipFile(buffer, "w") as archive:
        for info, data in entries:
            member = zipfile.ZipInfo(info.name + "/" * info.isdir())
            member.external_attr = (info.mode | (stat.S_IFLNK if info.issym() else 0)) << 16
            member.extra = struct.pack("<2sHBI", b"UT", 5, 1, TIME)
            archive.writestr(member, info.linkname or data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "cache" / "out"


@pytest.fixture
def run(tmp_path, out):
    def unpacked(suffix, *entries, content=None, **options):
        (tmp_path / "blob").write_bytes(pack(suffix, *entries) if content is None else content)
        unpack(tmp_path / "blob", out, name=f"sdk{suffix}", **options)
        return sorted(Path(path).relative_to(out).as_posix() for path in walk(out))

    return unpacked


@pytest.fixture
def refused(run, tmp_path, out):
    def check(words, suffix, *entries, **options):
        (victim := tmp_path / "victim").write_bytes(b"intact")
        with pytest.raises(ShipwayError, match=rf"sdk{suffix} cannot be unpacked: .*{words}.*\. [A-Z].*\.$"):
            run(suffix, *entries, **options)
        assert sorted(tmp_path.rglob("*")) == [tmp_path / "blob", out.parent, out, victim]
        assert (victim.read_bytes(), victim.stat().st_nlink) == (b"intact", 1)

    return check


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EINVAL, "A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    monkeypatch.setattr(Path, "hardlink_to", refuse)


@pytest.mark.parametrize("suffix", [*COMPRESSORS, ".zip", ".whl", ".nupkg", ".ZIP"])
def test_each_format_keeps_content_times_and_empty_folders(run, out, suffix):
    assert is_archive(f"sdk{suffix}")
    assert run(suffix, file("sdk/lib/\u00e4.so", NOISE), folder("sdk/empty")) == ["lib/\u00e4.so"]
    assert ((out / "lib/\u00e4.so").read_bytes(), (out / "lib/\u00e4.so").stat().st_mtime) == (NOISE, TIME)
    assert sorted(out.iterdir()) == [out / "empty", out / "lib"]


def test_other_files_are_not_archives(run):
    assert not any(map(is_archive, ["model.onnx", "data.gz", "tar", "a.zip.sig"]))
    with pytest.raises(ShipwayError, match="not a known kind of archive"):
        run(".rar", content=b"")


def test_a_conda_package_is_both_of_its_parts_and_is_never_stripped(run):
    parts = [
        file(f"{part}-a-1.tar.zst", pack(".tar.zst", file(name))) for part, name in [("pkg", "l/a"), ("info", "l/b")]
    ]
    assert run(".conda", file("metadata.json"), *parts) == ["l/a", "l/b"]


def test_a_conda_package_without_its_payload_is_damaged(refused):
    refused("damaged.*pkg-", ".conda", file("metadata.json"))


@pytest.mark.parametrize("real", [".tar", ".tar.xz", ".tar.zst"])
def test_a_tar_with_the_wrong_compression_in_its_name_still_unpacks(run, real):
    assert run(".tar.gz", content=pack(real, file("a"))) == ["a"]


@pytest.mark.parametrize("suffix", [".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"])
def test_the_output_of_a_parallel_compressor_is_read_to_its_end(run, suffix):
    plain, compress = pack(".tar", file("a", NOISE), file("b")), COMPRESSORS[suffix]
    assert run(suffix, content=compress(plain[:1000]) + compress(plain[1000:])) == ["a", "b"]


def test_names_from_windows_archivers_are_decoded(run):
    assert run(".nupkg", file("lib\\libc%2B%2B.so"), file("a.nuspec")) == ["a.nuspec", "lib/libc++.so"]


@posix
def test_names_that_only_posix_allows_are_kept(run):
    assert run(".tar", file("a\\x2db.slice"), file("man/B::C.3")) == ["a\\x2db.slice", "man/B::C.3"]


@both
@pytest.mark.parametrize(
    ("entries", "names"),
    [
        ([folder("."), folder("./top"), file("./top/a")], ["a"]),
        ([file("top/top/top"), file("top/a")], ["a", "top/top"]),
        ([file("top/top")], ["top"]),
        ([file("lone")], ["lone"]),
        ([file("top/a"), file("README")], ["README", "top/a"]),
        ([file("top/a"), folder("empty")], ["top/a"]),
        ([file("top/a"), file("._top"), file("__MACOSX/top/._a")], ["a"]),
        pytest.param([file("top/a"), symlink("latest", "top")], ["latest", "top/a"], marks=posix),
        ([folder("top")], []),
    ],
)
def test_only_a_single_top_folder_is_stripped(run, suffix, entries, names):
    assert run(suffix, *entries) == names


def test_the_top_folder_can_be_kept(run):
    assert run(".tar", file("top/a"), strip_top=False) == ["top/a"]


@posix
@both
def test_symlinks_survive(run, out, suffix):
    links = {"lib/a.so": "a.so.1", "lib/a.so.1": "../lib64/a.so.1.2", "lib64": "lib", "lib/up": "..", "no": "such/file"}
    run(suffix, *(symlink(f"top/{name}", target) for name, target in links.items()), file("top/lib/a.so.1.2"))
    assert {name: str((out / name).readlink()) for name in links} == links
    assert (out / "lib/a.so").read_bytes() == b"data"


def test_hard_links_survive_and_a_later_entry_does_not_write_through_one(run, out):
    run(".tar", file("t/a"), hard_link("t/b", "./t/a"), hard_link("t/c", "t/a"), file("t/c", b"new"))
    assert (out / "a").samefile(out / "b")
    assert [(out / name).read_bytes() for name in "abc"] == [b"data", b"data", b"new"]


@posix
@both
def test_execute_bits_survive_and_dangerous_or_crippling_modes_do_not(run, out, suffix):
    run(suffix, file("tool", mode=0o6777), folder("shut", 0), file("shut/a", mode=0), file("plain", mode=0o444))
    modes = [stat.S_IMODE((out / name).stat().st_mode) for name in ("tool", "shut", "shut/a", "plain")]
    assert [mode & 0o7700 for mode in modes] == [0o700, 0o700, 0o600, 0o600]
    assert not modes[0] & 0o022


def test_devices_and_pipes_are_left_out(run):
    special = [entry(kind.decode(), kind) for kind in (tarfile.CHRTYPE, tarfile.BLKTYPE, tarfile.FIFOTYPE)]
    assert run(".tar", *special, file("a")) == ["a"]


def test_links_become_copies_where_the_host_refuses_them(run, out, no_links):
    links = [symlink("lib64", "lib"), symlink("lib/a", "b"), symlink("lib/b", "c"), symlink("dangling", "gone")]
    names = run(".tar", *links, file("lib/c"), hard_link("lib/d", "lib/c"))
    assert names == [f"{top}/{name}" for top in ("lib", "lib64") for name in "abcd"]
    assert {((out / name).read_bytes(), (out / name).stat().st_mtime) for name in names} == {(b"data", TIME)}


def test_a_link_to_its_own_parent_cannot_become_a_copy(refused, no_links):
    refused("neither made nor replaced", ".tar", file("a"), symlink("lib/up", ".."))


@both
@pytest.mark.parametrize(
    "name", ["../x", "a/../../x", "../../../victim", "{tmp}/victim", "C:/x", "./c:x", "..\\x", "a\\..\\..\\x", "\\x"]
)
def test_a_path_cannot_leave_the_folder(refused, tmp_path, suffix, name):
    refused("outside", suffix, file("fine"), file(name.format(tmp=tmp_path)))


def test_a_percent_encoded_path_cannot_leave_the_folder(refused):
    refused("outside", ".nupkg", file("%2E%2E%2Fx"))


@pytest.mark.parametrize("name", ["a/C:x", "a/file:stream", "a/.. /x", "a/NUL"])
def test_names_with_a_special_meaning_are_refused_on_windows(refused, monkeypatch, name):
    monkeypatch.setattr(unpacking, "_WINDOWS", True)
    refused("Windows does not allow", ".tar", file(name))


@both
@pytest.mark.parametrize(
    "entries",
    [
        pytest.param([symlink("a", "../../victim")], id="relative"),
        pytest.param([symlink("a", "C:\\x")], id="drive"),
        pytest.param([symlink("a", "..\\..\\victim")], id="backslashes"),
        pytest.param([symlink("d/up", ".."), symlink("a", "d/up/..")], id="chain"),
        pytest.param([symlink("d/up", ".."), symlink("a", "d/UP/..")], id="chain in another case"),
        pytest.param([file("b"), symlink("a", "../out/b")], id="out and back in"),
        pytest.param([file("top/b"), symlink("top/a", "../top/b")], id="outside once stripped"),
        pytest.param([symlink("top/a", "..")], id="parent once stripped"),
    ],
)
def test_a_symlink_cannot_point_outside(refused, suffix, entries):
    refused("outside", suffix, *entries)


@both
def test_a_symlink_cannot_be_absolute(refused, tmp_path, suffix):
    refused("outside", suffix, symlink("a", str(tmp_path)), file("a/victim"))


@both
@pytest.mark.parametrize("later", [file("a/victim"), symlink("a/b", "c"), folder("a/b")])
def test_nothing_is_written_through_a_symlink(refused, suffix, later):
    refused("writes through", suffix, symlink("a", "../.."), later)


def test_a_file_replaces_an_earlier_symlink_of_its_name(run, out, tmp_path):
    assert run(".tar", symlink("a", "../../victim"), file("a")) == ["a"]
    assert not (out / "a").is_symlink()
    assert not (tmp_path / "victim").exists()


def test_a_hard_link_cannot_reach_outside(refused, tmp_path):
    refused("outside", ".tar", hard_link("a", "../../../victim"))
    refused("outside", ".tar", hard_link("a", str(tmp_path / "victim")))
    refused("not a file", ".tar", symlink("up", "../../.."), hard_link("a", "up/victim"))
    refused("outside", ".tar", symlink("d/e/a", "../../victim"), hard_link("a", "d/e/a"))


def test_contradictory_entries_are_refused(refused):
    refused("circle", ".tar", symlink("a", "b"), symlink("b", "a"))
    refused("both", ".tar", file("a"), file("a/b"))
    refused("both", ".tar", file("a/b"), file("a"))
    refused("without a name", ".tar", file("."))


@pytest.mark.parametrize("suffix", [".tar.gz", ".zip"])
def test_size_and_entries_are_limited(refused, monkeypatch, suffix):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 50_000)
    monkeypatch.setattr(unpacking, "MAX_ENTRIES", 5)
    refused("limit of 50,000 bytes", suffix, file("a", bytes(30_000)), file("b", bytes(30_000)))
    refused("limit of 5 entries", suffix, *(file(name) for name in "abcdef"))
    refused("limit of 5 entries", suffix, file("a/b/c/d/e/f"))


def test_copies_of_links_count_towards_the_limit(refused, monkeypatch, no_links):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 50_000)
    refused("limit", ".tar", file("a", bytes(20_000)), symlink("b", "a"), hard_link("c", "a"))


def test_a_forged_header_is_not_read_into_memory(refused):
    header, _ = entry("pax", tarfile.XHDTYPE)
    header.size = 2**32
    refused("impossible size", ".tar", content=header.tobuf(tarfile.GNU_FORMAT))


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip"])
def test_a_truncated_archive_is_explained(refused, suffix):
    whole = pack(suffix, file("a"), file("b", NOISE))
    for size in (0, 10, 1024, 1100, 2500):  # In a plain tar, 1024 is between two entries and 1100 is in a header.
        refused("damaged or truncated", suffix, content=whole[:size])


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip"])
def test_a_flipped_bit_is_explained(refused, suffix):
    content = bytearray(pack(suffix, file("a"), file("b", NOISE)))
    content[1030] ^= 1  # In a plain tar, only headers have a checksum.
    refused("damaged or truncated", suffix, content=content)


@pytest.mark.parametrize("suffix", [".tar.gz", ".tar.zst", ".zip"])
def test_an_html_page_is_called_one(refused, suffix):
    refused("HTML page", suffix, content=b"<!doctype html>\n<title>Sign in</title>")


def test_an_encrypted_zip_is_explained(refused):
    content = bytearray(pack(".zip", file("a")))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    refused("encrypted", ".zip", content=content)


def test_a_full_disk_is_explained(refused, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(unpacking, "open", lambda *_, **__: Full(), raising=False)
    refused("is full", ".tar.gz", file("d/a"))


def test_a_folder_with_content_is_left_alone(run, out):
    run(".tar", file("a"))
    with pytest.raises(ShipwayError, match="not empty"):
        run(".tar", file("b"))
    assert list(out.iterdir()) == [out / "a"]
