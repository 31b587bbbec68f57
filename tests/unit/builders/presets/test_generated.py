"""Seeded trees of presets files against the real cmake. PRESETS_SEEDS=5000 runs more of them."""

import os

import pytest

from support.presets import agreed
from support.presets_generator import PARENT_ENVIRONMENT, VARIABLES, generate
from support.presets_probe import compare_build_and_test


@pytest.mark.parametrize("seed", range(int(os.environ.get("PRESETS_SEEDS", "50"))))
def test_a_generated_tree_is_read_as_cmake_reads_it(seed, tmp_path):
    generate(tmp_path, seed)

    presets = agreed(tmp_path, **PARENT_ENVIRONMENT)

    if presets and os.name == "posix":
        compare_build_and_test(tmp_path, presets, VARIABLES, **PARENT_ENVIRONMENT)
