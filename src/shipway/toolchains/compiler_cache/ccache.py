"""Configure ccache for a build, and read what it counted."""

import os
import re
from collections import Counter

from shipway.formats.report import CacheUse
from shipway.system import process
from shipway.toolchains.compiler_cache.tool import Tool, Unusable

# Direct and depend mode miss a new header that hides an old one. The launcher makes the paths relative, and edits
# the dependency file afterwards.
_FORCED = {"direct_mode": "false", "depend_mode": "false", "base_dir": "", "hard_link": "false", "stats": "true"}
_TRUSTS_TIMES = re.compile(r"file_stat_matches\w*")


def read_only(stores: str) -> str:
    """Mark each remote store as read-only, whether attributes follow its address after `|` or as words of their own."""
    words = re.sub(r"[\s|]read-only(=\w*)?(?=[\s|]|$)", "", stores).split()
    return " ".join(f"{word}|read-only" if re.match(r"[\w+]+:", word) else word for word in words)


class Ccache(Tool):
    def start(self) -> dict[str, str]:
        answer = process.capture([self.program, "--show-config"], cwd=self.project, environment=self.environment)
        if answer.code:
            raise Unusable("ccache refuses its settings, so nothing was cached. `ccache --show-config` says why.")
        entries = re.findall(r"(?m)^\((?!default\)).*?\) (\w+) = (.*?)\r?$", answer.output)
        settings = {"cache_dir": str(self.local_store), "compiler_check": "content"} | dict(entries) | _FORCED
        settings["stats_log"] = str(self.folder / "statistics")
        settings["sloppiness"] = _TRUSTS_TIMES.sub("", settings.get("sloppiness", ""))
        if self.read_only:
            for key in settings.keys() & {"remote_storage", "secondary_storage"}:
                settings[key] = read_only(settings[key])
        # A file keeps the credentials out of the build's environment.
        path = self.folder / "ccache.conf"
        # After an empty value, ccache takes the next lines for its continuation.
        lines = [f"{key} = {text.replace('$', '$$')}\n" for key, text in settings.items() if text.strip()]
        path.write_bytes(os.fsencode("".join(lines)))
        return {"CCACHE_CONFIGPATH": str(path)}

    def finish(self) -> CacheUse:
        path = self.folder / "statistics"
        lines = path.read_bytes().decode(errors="replace").splitlines() if path.exists() else []
        counts = Counter(lines)
        if any(counts[f"{kind}_storage_{what}"] for kind in ("remote", "secondary") for what in ("error", "timeout")):
            self.warnings.append(
                "ccache could not use its remote store, and went on without it. Check its address and credentials."
            )
        hits, misses = counts["preprocessed_cache_hit"], counts["cache_miss"] + counts["recache"]
        calls = sum(line.startswith("# ") for line in lines)
        return CacheUse(tool="ccache", hits=hits, misses=misses, uncacheable=max(calls - hits - misses, 0))
