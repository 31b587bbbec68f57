import os

from shipway.archives.pack import write_tar
from shipway.archives.unpack import unpack


def test_a_tar_files_bytes_depend_on_neither_its_name_nor_the_clock(tmp_path, monkeypatch):
    (tmp_path / "top/empty").mkdir(parents=True)
    (tmp_path / "top/text").write_text("text")
    write_tar(tmp_path / "top", tmp_path / "one.tar.gz", 1000)
    os.utime(tmp_path / "top/text", (5, 5))
    monkeypatch.setattr("time.time", lambda: 2_000_000_000.0)
    write_tar(tmp_path / "top", tmp_path / "two.tar.gz", 1000)
    assert (tmp_path / "one.tar.gz").read_bytes() == (tmp_path / "two.tar.gz").read_bytes()
    unpack(tmp_path / "one.tar.gz", tmp_path / "out", name="one.tar.gz")
    assert (tmp_path / "out/text").read_text() == "text" and (tmp_path / "out/empty").is_dir()
