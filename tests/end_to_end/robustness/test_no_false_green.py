"""After any series of edits, an incremental run and a restoring one give the verdict and the bytes of a clean build."""

import os
import random
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.builds import edit_unseen, presets
from support.project import Project, need
from support.robustness import seeds

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="relies on observing, and on the GNU linker"),
    pytest.mark.usefixtures("common_results"),
]

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(demo LANGUAGES C)
        enable_testing()
        set(LISTED 1)
        file(GLOB parts parts/*.c)
        configure_file(made.h.in made.h)
        file(COPY data.txt DESTINATION .)
        add_executable(show main.c ${parts})
        set_property(TARGET show PROPERTY C_COMPILER_LAUNCHER sh ${CMAKE_SOURCE_DIR}/../meddle.sh)
        target_include_directories(show PRIVATE first second ${CMAKE_BINARY_DIR})
        target_compile_definitions(show PRIVATE LISTED=${LISTED} SETTING=${SETTING} EARLY=$ENV{EARLY})
        add_test(NAME show COMMAND show ${CMAKE_SOURCE_DIR}/ignored/model ${CMAKE_SOURCE_DIR}/../outside/data)
        install(TARGETS show)
        install(DIRECTORY ignored DESTINATION .)

        # No rule names what these read.
        file(STRINGS number NUMBER)
        find_path(OPTIONAL optional.h PATHS ${CMAKE_SOURCE_DIR}/../outside)
        execute_process(COMMAND git describe --tags WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE TAG
                        OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
        add_custom_command(OUTPUT generated.h COMMAND sh ${CMAKE_SOURCE_DIR}/generate.sh > generated.h)
        target_sources(show PRIVATE hidden.c generated.h)
        set_property(SOURCE hidden.c PROPERTY COMPILE_DEFINITIONS NUMBER=${NUMBER} HAS=$<BOOL:${OPTIONAL}> TAG="${TAG}")
        set_property(SOURCE hidden.c PROPERTY COMPILE_OPTIONS @${CMAKE_SOURCE_DIR}/flags -Wa,-I${CMAKE_SOURCE_DIR})
        target_link_options(show PRIVATE -no-pie ${CMAKE_SOURCE_DIR}/script.ld)
        target_link_libraries(show -L${CMAKE_SOURCE_DIR}/../outside -lsdk)
    """,
    "main.c": """
        #include <stdio.h>
        #include <stdlib.h>
        #include "made.h"
        #include "value.h"
        int parts;
        void hidden(char **files);
        int main(int count, char **files) {
            int data = fgetc(fopen("data.txt", "r"));
            printf("%d %d %d %d %d %d %d %c %s", 1, VALUE, MADE, LISTED, SETTING, EARLY, parts, data, getenv("LATE"));
            hidden(files);
            return VALUE == 3;
        }
    """,
    "hidden.c": r"""
        #include <stdio.h>
        #include "generated.h"
        asm(".data; blob: .incbin \"blob\"; .text");
        extern char blob[], linked[];
        int sdk(void);
        void hidden(char **files) {
            printf(" %d %d %d %c %ld %d", NUMBER, GENERATED, FLAG, blob[0], (long)linked, sdk());
            printf(" %c %c %d%s", fgetc(fopen(files[1], "r")), fgetc(fopen(files[2], "r")), HAS, TAG);
        }
    """,
    "generate.sh": 'cat "${0%/*}/helper"\n',
    "helper": "#define GENERATED 1\n",
    "flags": "-DFLAG=1\n",
    "script.ld": "linked = 1;\n",
    **dict.fromkeys(("number", "blob", "ignored/model", "../outside/data", "README"), "1\n"),
    ".gitignore": "ignored\n",
    "parts/a.c": "extern int parts;\n__attribute__((constructor)) static void add(void) { parts += 1; }\n",
    "second/value.h": "#define VALUE 1\n",
    "made.h.in": "#define MADE 1\n",
    "data.txt": "1",
    "shipway.toml": """
        version = "1.0.0"
        packages.c = { kind = "archive", has-tests = false }
        targets.main = { packages = ["c"], defines = { SETTING = 1 } }
    """,
}
# What stands before the digit that an edit changes.
DIGITS = {"CMakeLists.txt": "set(LISTED ", "main.c": '%s", ', "parts/*.c": "+= ", "*/value.h": "VALUE "}
DIGITS |= {"made.h.in": "MADE ", "data.txt": "", "shipway.toml": "SETTING = "}
DIGITS |= {"helper": "GENERATED ", "flags": "FLAG=", "script.ld": "= "}
DIGITS |= dict.fromkeys(("number", "blob", "ignored/model", "../outside/data", "README"), "")
KINDS = ["content"] * 9 + ["rename", "delete", "add", "add", "variable", "during", "library", "optional", "tag"]
MOVES = [("parts/a.c", "parts/b.c"), ("parts/b.c", "parts/a.off"), ("second/value.h", "first/value.h")]
MEDDLE = '"$@" || exit\ncase "$*" in *main.c*) [ ! -e {0} ] || {{ sh {0}; rm {0}; }};; esac\n'


def provide_library(folder, number):
    build = "cc -c -x c - -o sdk.o && ar rcs libsdk.a sdk.o && touch -d 2001-01-01 libsdk.a"
    subprocess.run(build, shell=True, cwd=folder, input=f"int sdk() {{ return {number}; }}", text=True, check=True)


def edit(project, variables, chance):
    root, kind = project.root, chance.choice(KINDS)
    if kind == "content":
        pattern, lead = chance.choice(list(DIGITS.items()))
        for path in sorted(root.glob(pattern))[:1]:
            text = path.read_text()
            old = text[text.index(lead) + len(lead)]
            edit_unseen(path, lead + old, lead + chance.choice("1234".replace(old, "")))
    elif kind == "rename":
        old, new = sorted((root / name for name in chance.choice(MOVES)), key=lambda path: not path.exists())
        if old.exists():
            new.parent.mkdir(exist_ok=True)
            old.replace(new)
    elif kind == "delete":
        (root / chance.choice(["parts/a.c", "first/value.h", "second/value.h", "data.txt"])).unlink(missing_ok=True)
    elif kind == "add":
        project.write({name: FILES[name] for name in ("parts/a.c", "second/value.h", "data.txt")})
        project.write({"first/value.h": "#define VALUE 4\n"})
        os.utime(root / "first/value.h", (1e9, 1e9))
    elif kind == "variable":
        variables[chance.choice(["EARLY", "LATE"])] = chance.randrange(9)
    elif kind == "library":
        provide_library(root.parent / "outside", chance.randrange(9))
    elif kind == "optional":
        header = root.parent / "outside/optional.h"
        header.unlink() if header.exists() else header.touch()
    elif kind == "tag":
        if (root / ".git").exists():
            project.git("tag", f"mark-{project.commit()[:8]}")
    else:
        # Once the compiler has read the headers, they change and keep their size and time.
        script = f"for f in {root}/*/value.h; do cp -p $f $f~; tr 1234 2341 <$f~ >$f; touch -r $f~ $f; rm $f~; done"
        (root.parent / "once.sh").write_text(script)
        project.write({"main.c": project.read("main.c") + "\n"}).run("test", code=None, **variables)
        (root.parent / "once.sh").unlink(missing_ok=True)
    return kind


def go_back(root, sources):
    for path in root.iterdir():
        if path.name not in ("build", ".shipway"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(sources, root, dirs_exist_ok=True)


def verdict(project, variables, **more):
    code = project.run("test", code=None, **variables, **more).code
    statuses = {name: status.replace("cached", "passed") for name, status in project.statuses().items()}
    said = ElementTree.parse(project.root / ".shipway/main/test.native.xml").findtext(".//system-out")
    return code, said, statuses, {each["path"]: each["sha256"] for each in project.report()["artifacts"]}


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize("seed", seeds("EDIT_SEEDS", 1))
def test_the_incremental_verdict_and_bytes_are_those_of_a_clean_build(tmp_path, seed, generator):
    need("cc", "make")
    chance, variables, edits = random.Random(f"{seed} {generator}"), {"EARLY": 1, "LATE": 1}, []
    (tmp_path / "meddle.sh").write_text(MEDDLE.format(tmp_path / "once.sh"))
    project = Project(tmp_path / "project").write(FILES | {"CMakePresets.json": presets(generator)})
    provide_library(tmp_path / "outside", 1)
    if seed % 4 != 3:
        project.commit()
    code, said, statuses, artifacts = verdict(project, variables)
    assert (code, said, len(artifacts)) == (0, "1 " * 17 + "0\n", 2)
    first = Project(
        shutil.copytree(project.root, tmp_path / "clone", ignore=shutil.ignore_patterns("build", ".shipway"))
    )
    assert verdict(first, variables) == (code, said, statuses, artifacts)
    assert first.steps()["build"]["spared"] == "not needed"
    restores = 1
    made, earlier = shutil.ignore_patterns("build", ".shipway"), []
    for turn in range(5):
        earlier.append((shutil.copytree(project.root, tmp_path / f"before-{turn}", ignore=made), dict(variables)))
        edits += [edit(project, variables, chance) for _ in range(2)]
        incremental = verdict(project, variables)
        copy = shutil.copytree(project.root, tmp_path / f"a-clean-copy-{turn}", ignore=made)
        assert incremental == verdict(Project(copy), variables, SHIPWAY_RESULTS="none"), edits
        clone = Project(shutil.copytree(project.root, tmp_path / f"a-clone-{turn}", ignore=made))
        assert incremental == verdict(clone, variables), edits
        restores += clone.steps()["install"]["spared"] == "restored"
        if turn % 2:  # Back to an earlier state, as with another branch. What lies outside stays as it is now.
            sources, variables = chance.choice(earlier)
            go_back(project.root, sources)
            edits.append(f"back to {sources.name}")
            incremental = verdict(project, variables)
            assert incremental == verdict(Project(sources), variables, SHIPWAY_RESULTS="none"), edits
            earlier = [each for each in earlier if each[0] != sources]
    print(f"{restores} of 6 clones were restored")
