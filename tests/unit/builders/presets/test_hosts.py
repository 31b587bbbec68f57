"""The presets as a host other than this one sees them."""

import pytest

from support.presets import available, read, write

HOSTS = ("Linux", "Darwin", "Windows")


@pytest.mark.parametrize("host", HOSTS)
def test_a_condition_on_the_host_decides_for_its_build_and_test_presets_too(tmp_path, host):
    on_its_host = {"type": "equals", "lhs": "${hostSystemName}", "rhs": "${presetName}"}
    users = [{"name": f"on {name}", "configurePreset": name} for name in HOSTS]
    configure = [{"name": name, "condition": on_its_host} for name in HOSTS]
    write(tmp_path, configurePresets=configure, buildPresets=users, testPresets=users)

    found = available(read(tmp_path, host))

    assert (found["configure"], found["build"], found["test"]) == ([host], [f"on {host}"], [f"on {host}"])


@pytest.mark.parametrize(
    ("host", "own"),
    [("Linux", []), ("Darwin", ["Xcode"]), ("Windows", ["Visual Studio 17 2022", "NMake Makefiles"])],
)
def test_a_preset_is_available_only_where_its_generator_is(tmp_path, host, own):
    generators = ("Ninja", "Xcode", "Visual Studio 17 2022", "NMake Makefiles", "Unheard of")
    write(tmp_path, configurePresets=[{"name": name, "generator": name} for name in generators])

    presets = read(tmp_path, host)

    assert available(presets)["configure"] == ["Ninja", *own]
    assert presets.configure["Unheard of"].unavailable == "this host has no generator Unheard of"


@pytest.mark.parametrize(("host", "path"), [("Linux", "bin:"), ("Darwin", "bin:"), ("Windows", "bin;tools")])
def test_windows_has_its_own_separator_and_ignores_the_case_of_variables(tmp_path, host, path):
    write(tmp_path, configurePresets=[{"name": "a", "environment": {"X": "bin${pathListSep}$penv{Tools}"}}])

    assert read(tmp_path, host, TOOLS="tools").configure["a"].environment == {"X": path}


@pytest.mark.parametrize("host", HOSTS)
def test_each_host_includes_its_own_file(tmp_path, host):
    write(tmp_path, include=["${hostSystemName}.json"])
    for name in HOSTS:
        write(tmp_path, f"{name}.json", configurePresets=[{"name": name}])

    assert list(read(tmp_path, host).configure) == [host]


def test_windows_takes_drive_letters_and_backslashes(tmp_path):
    write(tmp_path, include=["sub\\more.json"])
    write(tmp_path, "sub/more.json", configurePresets=[{"name": "a", "binaryDir": "D:\\old\\..\\out"}])

    assert read(tmp_path, "Windows").configure["a"].binary_dir.as_posix() == "D:/out"
