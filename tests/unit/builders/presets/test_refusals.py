"""A refusal names the file and the place, and the limits hold at their exact values."""

import pytest

from shipway.builders.cmake.presets import limits
from support.presets import agreed, read, refusal, write


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (b"", "1:1: the file is empty"),
        (b'{\r\n  "version": 4,\r\n}', "2:15: CMake does not allow a trailing comma"),
        (b'\xef\xbb\xbf{ // why\n"version": 4}', "1:3: CMake does not allow comments"),
        (b'{"version": 4,\n\t"version": 4}', '2:2: the key "version" appears twice'),
        (b'{"version": 4, "include": ["C:\\sdk"]}', "1:31: \\s does not begin a valid escape"),
        (b'{"version": 4', "1:14: found the end of the file"),
        (b'{"version": NaN}', "1:13: found N"),
        ('{"version": 4}'.encode("utf-16"), "1:1: the file is UTF-16"),
    ],
)
def test_bad_json_is_reported_by_file_line_and_column(tmp_path, text, start):
    write(tmp_path, include=["sub/bad.json"])
    write(tmp_path, "sub/bad.json").write_bytes(text)

    assert agreed(tmp_path) is None
    assert refusal(tmp_path).startswith(f"sub/bad.json:{start}")


@pytest.mark.parametrize(
    ("fields", "place", "detail"),
    [
        ({"binaryDirs": "x"}, "binaryDirs", "Did you mean binaryDir?"),
        ({"cacheVariables": {"X": 1}}, "cacheVariables.X", "cannot be 1"),
        ({"inherits": "frist"}, 'inherits (preset "second")', "Did you mean first?"),
        ({"inherits": "second"}, 'inherits (preset "second")', "second -> second"),
        ({"inherits": "outer"}, 'inherits (preset "second")', "which this file does not include"),
        ({"binaryDir": "${sourceDirr}"}, 'binaryDir (preset "second")', "Did you mean sourceDir?"),
        ({"binaryDir": "${sourceDir"}, 'binaryDir (preset "second")', "never closed"),
        ({"environment": {"P": "$env{P}"}}, 'environment.P (preset "second")', "Write $penv{P}"),
        ({"condition": {"type": "not", "condition": {"type": "equal"}}}, "condition.condition.type", "equals?"),
        ({"condition": {"type": "matches", "string": "", "regex": "("}}, 'condition (preset "second")', "never closed"),
        ({"$comment": "why"}, "$comment", 'Raise "version" to 10.'),
    ],
)
def test_a_mistake_in_a_preset_is_reported_by_file_and_key(tmp_path, fields, place, detail):
    write(tmp_path, include=["sub/bad.json"], configurePresets=[{"name": "outer"}])
    write(tmp_path, "sub/bad.json", version=9, configurePresets=[{"name": "first"}, {"name": "second", **fields}])

    assert agreed(tmp_path) is None
    assert refusal(tmp_path).startswith(f"sub/bad.json: configurePresets[1].{place} ")
    assert detail in refusal(tmp_path)


@pytest.mark.parametrize(
    ("include", "cause"),
    [
        ("gone.json", "refers to sub/gone.json, which does not exist"),
        (".", "refers to sub, which is not a file"),
        ("../CMakePresets.json", "makes a cycle of includes (CMakePresets.json -> sub/a.json -> CMakePresets.json)"),
    ],
)
def test_a_bad_include_is_reported_in_the_file_that_has_it(tmp_path, include, cause):
    write(tmp_path, include=["sub/a.json"])
    write(tmp_path, "sub/a.json", include=[include])

    assert refusal(tmp_path).startswith(f"sub/a.json: include[0] {cause}. ")


def test_a_duplicate_name_is_reported_with_both_places(tmp_path):
    write(tmp_path, include=["more.json"], configurePresets=[{"name": "a"}])
    write(tmp_path, "more.json", configurePresets=[{"name": "a"}])

    assert refusal(tmp_path).startswith(
        'more.json: configurePresets[0] (preset "a") has the same name as configurePresets[0] in CMakePresets.json.'
    )


def includes(source, count):
    names = ["CMakePresets.json", *(f"{index}.json" for index in range(1, count))]
    for index, name in enumerate(names):
        write(source, name, include=names[index + 1 : index + 2])


def children_first(source, count, order=1):
    chain = [{"name": f"p{index}", "inherits": f"p{index + 1}"} for index in range(1, count)]
    write(source, configurePresets=[*chain, {"name": f"p{count}"}][::order])


def parents_first(source, count):
    children_first(source, count, order=-1)


def file_size(source, count):
    (source / "CMakePresets.json").write_bytes(b'{"version": 3}'.ljust(count))


def json_nesting(source, count):
    arrays = "[" * (count - 2) + "]" * (count - 2)
    (source / "CMakePresets.json").write_text(f'{{"version": 3, "vendor": {{"a": {arrays}}}}}')


def condition_nesting(source, count):
    condition = True
    for _ in range(count - 1):
        condition = {"type": "not", "condition": condition}
    write(source, configurePresets=[{"name": "a", "condition": condition}])


def environment_chain(source, count):
    environment = {f"V{index:04}": f"$env{{V{index + 1:04}}}" for index in range(count)}
    write(source, configurePresets=[{"name": "a", "environment": environment}])


def expansion(source, count):
    environment = {"A": "x" * (count // 2), "B": "x" * (count % 2) + "$env{A}$env{A}"}
    write(source, configurePresets=[{"name": "a", "environment": environment}])


@pytest.mark.parametrize(
    ("lay_out", "limit", "cause"),
    [
        (includes, limits.MAX_INCLUDE_DEPTH, "99.json: include[0] makes a chain of more than 100 files"),
        (children_first, limits.MAX_INHERITANCE_DEPTH, "chain of more than 100 presets"),
        (parents_first, limits.MAX_INHERITANCE_DEPTH, "chain of more than 100 presets"),
        (file_size, limits.MAX_FILE_BYTES, "CMakePresets.json: the file is larger than 8 MiB"),
        (json_nesting, limits.MAX_JSON_DEPTH, "nest more than 256 deep"),
        (condition_nesting, limits.MAX_CONDITION_DEPTH, "nests conditions more than 64 deep"),
        (environment_chain, limits.MAX_ENVIRONMENT_DEPTH, "chain of more than 100 $env{} macros"),
        (expansion, limits.MAX_EXPANDED_LENGTH, "expands to more than 1048576 characters"),
    ],
)
def test_a_limit_may_be_reached_but_not_passed(tmp_path, lay_out, limit, cause):
    lay_out(tmp_path, limit)
    assert read(tmp_path).files

    lay_out(tmp_path, limit + 1)
    assert cause in refusal(tmp_path)


@pytest.mark.parametrize("lay_out", [children_first, parents_first, json_nesting, environment_chain])
def test_depth_beyond_the_stack_of_python_is_a_refusal_too(tmp_path, lay_out):
    lay_out(tmp_path, 2000)

    assert "more than" in refusal(tmp_path)


def test_a_ladder_of_diamonds_is_not_walked_path_by_path(tmp_path):
    ladder = [{"name": f"p{index}", "inherits": [f"p{index + 1}", f"p{index + 2}"]} for index in range(90)]
    write(tmp_path, configurePresets=[*ladder, {"name": "p90"}, {"name": "p91", "condition": False}])

    assert read(tmp_path).configure["p0"].unavailable
