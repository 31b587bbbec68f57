import os
from pathlib import Path

from shipway.deps.kinds.conda.activation import activation


def test_activation_gives_the_packages_variables_and_only_the_prefixs_own_folders(tmp_path):
    scripts = tmp_path / "my prefix/etc/conda/activate.d"
    scripts.mkdir(parents=True)
    (scripts / "tool.sh").write_text("export TOOL_HOME=here CONDA_BACKUP_TOOL_HOME=there; false\n")
    (scripts / "tool.bat").write_text("set TOOL_HOME=here\nset CONDA_BACKUP_TOOL_HOME=there\nexit /b 1\n")
    exports = activation(prefix := tmp_path / "my prefix")
    assert exports.names == ["CONDA_PREFIX", "PATH", "TOOL_HOME"]
    assert exports.variables["TOOL_HOME"] == "here"
    assert all(Path(folder).is_relative_to(prefix) for folder in exports.paths["PATH"])
    assert str(prefix if os.name == "nt" else prefix / "bin") in exports.paths["PATH"]
