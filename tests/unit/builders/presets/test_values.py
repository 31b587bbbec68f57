"""Inheritance, macros and includes. Each expectation is stated here and also checked against the real cmake."""

import pytest

from support.presets import agreed, available, read, write


def setting(name, value, **fields):
    return {"name": name, "cacheVariables": {"X": value}, **fields}


def values(presets):
    return {name: preset.cache_variables.get("X") for name, preset in presets.configure.items()}


def test_a_project_without_presets_has_none(tmp_path):
    presets = read(tmp_path)

    assert (presets.files, presets.configure) == ((), {})


def test_an_inherited_preset_name_is_that_of_the_child(tmp_path):
    base = setting("base", "${presetName}", hidden=True, binaryDir="out/${presetName}")
    write(tmp_path, configurePresets=[base, {"name": "a b", "inherits": "base"}, {"name": "c", "inherits": "a b"}])

    presets = agreed(tmp_path)

    assert values(presets) == {"a b": "a b", "c": "c"}
    assert presets.configure["c"].binary_dir == tmp_path / "out" / "c"


def test_the_earlier_parent_wins_even_with_a_value_that_it_inherited(tmp_path):
    write(
        tmp_path,
        configurePresets=[
            setting("root", "root"),
            {"name": "left", "inherits": "root"},
            setting("right", "right", inherits="root"),
            {"name": "left first", "inherits": ["left", "right"]},
            {"name": "right first", "inherits": ["right", "left"]},
        ],
    )

    found = values(agreed(tmp_path))

    assert (found["left first"], found["right first"]) == ("root", "right")


def test_null_unsets_an_inherited_value_for_descendants_too(tmp_path):
    write(
        tmp_path,
        configurePresets=[
            setting("base", "base", environment={"E": "base"}),
            setting("unset", None, inherits="base", environment={"E": None}),
            {"name": "child", "inherits": ["unset", "base"], "cacheVariables": {"Y": "$env{E}"}},
        ],
    )

    child = agreed(tmp_path, E="parent").configure["child"]

    assert (child.cache_variables, child.environment) == ({"Y": "parent"}, {"E": None})


def test_a_condition_is_inherited_and_can_be_overridden(tmp_path):
    children = [{"name": name, "inherits": "off", "condition": on} for name, on in (("true", True), ("null", None))]
    write(tmp_path, configurePresets=[{"name": "off", "condition": False}, {"name": "a", "inherits": "off"}, *children])

    presets = agreed(tmp_path)

    assert available(presets)["configure"] == ["true", "null"]
    assert "condition" in presets.configure["a"].unavailable


def test_the_generator_macro_follows_a_build_preset_of_the_same_name(tmp_path):
    write(
        tmp_path,
        configurePresets=[setting(name, "${generator}", generator=name) for name in ("Ninja", "Unix Makefiles")],
        buildPresets=[{"name": "Unix Makefiles", "configurePreset": "Ninja"}],
        packagePresets=[{"name": "p", "configurePreset": "Ninja", "environment": {"G": "${generator}"}}],
    )

    presets = agreed(tmp_path)

    assert values(presets) == {"Ninja": "Ninja", "Unix Makefiles": "Ninja"}
    assert presets.package["p"].environment == {"G": ""}


def test_a_folder_is_made_absolute_and_plain(tmp_path):
    folders = ["out/../x/", "a\\b", "/opt//x/.", "/\\x", "~/x"]
    write(tmp_path, configurePresets=[{"name": str(index), "installDir": each} for index, each in enumerate(folders)])

    preset = agreed(tmp_path, HOME=tmp_path.as_posix()).configure["0"]
    assert preset.cache_variables["CMAKE_INSTALL_PREFIX"] == (tmp_path / "x").as_posix()


def test_a_vendor_macro_makes_only_its_own_preset_unavailable(tmp_path):
    write(tmp_path, configurePresets=[setting("ide", "$vendor{sdk}"), setting("plain", "${dollar}vendor{sdk}")])

    presets = agreed(tmp_path)

    assert available(presets)["configure"] == ["plain"]
    assert "$vendor{sdk}" in presets.configure["ide"].unavailable


@pytest.mark.parametrize(
    ("include", "since"),
    [("$penv{PLACE}/more.json", 7), ("${sourceDir}/sub/more.json", 9), ("${fileDir}/sub/more.json", 9)],
)
def test_an_include_takes_a_macro_from_the_version_that_brought_it(tmp_path, include, since):
    more = write(tmp_path, "sub/more.json", version=4, configurePresets=[{"name": "more"}])

    write(tmp_path, version=since - 1, include=[include])
    assert agreed(tmp_path, PLACE="sub") is None

    main = write(tmp_path, version=since, include=[include])
    assert agreed(tmp_path, PLACE="sub").files == (main, more)


@pytest.mark.parametrize("macro", ["$env{PLACE}", "${presetName}", "${generator}", "$vendor{x}", "${unknown}"])
def test_an_include_cannot_use_the_macros_of_a_preset(tmp_path, macro):
    write(tmp_path, "more.json")
    write(tmp_path, include=[f"{macro}more.json"])

    assert agreed(tmp_path, PLACE="./") is None


@pytest.mark.parametrize(("version", "folder"), [(11, "."), (12, "sub")])
def test_file_dir_is_the_folder_of_the_file_that_holds_it_from_version_12(tmp_path, version, folder):
    write(tmp_path, "sub/base.json", version=version, configurePresets=[setting("base", "${fileDir}", hidden=True)])
    write(tmp_path, version=version, include=["sub/base.json"], configurePresets=[{"name": "a", "inherits": "base"}])

    assert values(agreed(tmp_path)) == {"a": (tmp_path / folder).as_posix()}


def test_environment_from_an_included_file_reaches_macros_and_build_and_test_presets(tmp_path):
    environment = {"SDK": "$env{ROOT}/${presetName}", "ROOT": "$penv{ROOT}/sdk"}
    write(tmp_path, "sub/base.json", configurePresets=[{"name": "base", "hidden": True, "environment": environment}])
    write(
        tmp_path,
        include=["sub/base.json"],
        configurePresets=[setting("c", "$env{SDK}", inherits="base")],
        buildPresets=[{"name": "b", "configurePreset": "c", "environment": {"ROOT": "own"}}],
        testPresets=[{"name": "t", "configurePreset": "c", "inheritConfigureEnvironment": False}],
    )

    presets = agreed(tmp_path, ROOT="/opt")

    assert values(presets) == {"c": "/opt/sdk/c"}
    assert presets.build["b"].environment == {"SDK": "own/b", "ROOT": "own"}
    assert presets.test["t"].environment == {}


def test_the_user_file_sees_the_project_file_but_not_the_other_way_round(tmp_path):
    write(tmp_path, configurePresets=[setting("project", "1")])
    write(tmp_path, "CMakeUserPresets.json", configurePresets=[{"name": "user", "inherits": "project"}])
    assert values(agreed(tmp_path)) == {"user": "1", "project": "1"}

    write(tmp_path, configurePresets=[{"name": "project", "inherits": "user"}])
    write(tmp_path, "CMakeUserPresets.json", configurePresets=[setting("user", "1")])
    assert agreed(tmp_path) is None


def test_a_file_that_is_included_twice_is_read_once(tmp_path):
    write(tmp_path, "base.json", configurePresets=[{"name": "base"}])
    write(tmp_path, "sub/more.json", include=["../base.json"])
    write(tmp_path, include=["sub/more.json", "base.json"])

    assert len(agreed(tmp_path).files) == 3


@pytest.mark.parametrize(
    "text",
    [
        b'\xef\xbb\xbf{"version": 3, "configurePresets": [{"name": "a"}]}',
        b'{\r\n"version": 3,\r\n"configurePresets": [{"name": "a"}]\r\n}\r\n',
        b'{\n\t"version":\t3,\n\t"configurePresets": [{"name": "a", "description": "raw\ttab"}]\n}',
        b'\xef\xbb\xbf{\r\n\t"version": 3.0,\r\n\t"configurePresets": [{"name": "a", "description": "caf\xe9"}]}',
        b'{"version": 3, "configurePresets": [{"name": "a", "cacheVariables": {"X": "\\ud83d\\ude00 \xe9"}}]}',
    ],
    ids=["BOM", "CRLF", "tabs", "all with Latin-1", "surrogate pair"],
)
def test_what_editors_write_is_read(tmp_path, text):
    (tmp_path / "CMakePresets.json").write_bytes(text)

    assert list(agreed(tmp_path).configure) == ["a"]


def test_the_definition_changes_with_an_inherited_value_but_not_with_a_description(tmp_path):
    def definition(value, description):
        child = {"name": "a", "inherits": "base", "description": description}
        write(tmp_path, configurePresets=[setting("base", value), child])
        return read(tmp_path).configure["a"].definition

    assert definition("1", "old") == definition("1", "new") != definition("2", "new")
