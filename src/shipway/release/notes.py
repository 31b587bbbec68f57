"""Release notes: the version's section of CHANGELOG.md, else the commits since the release before."""

import re

from shipway.formats.manifest import Manifest
from shipway.project.changelog import CODE_OR_ADDRESS, entries
from shipway.project.version_tags import Tags
from shipway.project.version_text import parse
from shipway.system import git

# Together they keep the notes below the 125,000 characters that GitHub takes for a release's text.
_MOST_COMMITS = 250
_LONGEST_SUBJECT = 200
# A forge would notify the user or the team of that name, but not from within code.
_MENTION = r"(?<![\w/.+-])@[A-Za-z0-9][\w-]*(?:/[\w-]+)?"
_LINK_DEFINITION = re.compile(r"(?m)^(\[[^\]\n]+\]): .*$")


def make_notes(manifest: Manifest, tags: Tags, changelog: str | None) -> str:
    section = _section(changelog or "", manifest.version)
    changes = [section] if section else _changes(tags, manifest.version)
    return "\n".join([f"# {_text(manifest.name)} {_text(manifest.version)}", "", *changes]) + "\n"


def _section(changelog: str, version: str) -> str:
    """Return the text below the version's heading, with the definitions of the links in it."""
    entry = next((each for each in entries(changelog) if parse(each.version) == version), None)
    if entry is None:
        return ""
    body = _LINK_DEFINITION.sub("", entry.text).strip("\n")
    links = [found[0].strip() for found in _LINK_DEFINITION.finditer(changelog) if found[1].lower() in body.lower()]
    quoted = re.sub(f"{CODE_OR_ADDRESS}|(?P<name>{_MENTION})", _quote_mention, body)
    return "\n".join([quoted, "", *links]).rstrip()


def _quote_mention(found: re.Match[str]) -> str:
    return f"`{found[0]}`" if found["name"] else found[0]


def _changes(tags: Tags, version: str) -> list[str]:
    root, commit = tags.root, tags.commit
    # A release that other machines built may be of a commit that this checkout lacks.
    if not commit or not git.has_commit(root, commit):
        return ["No git history was at hand to list the changes from."]
    tag = tags.previous(version)
    span = f"refs/tags/{tag}..{commit}" if tag else commit
    # A project in a folder of a bigger repository has only that folder's changes.
    paths = ["."] if git.ask(root, "rev-parse", "--show-prefix") else []
    options = ("--no-merges", "--topo-order", "--no-show-signature", "--encoding=UTF-8", "-z", "--format=%H %s")
    log = git.ask(root, "log", *options, span, "--", *paths) or ""
    commits = [entry.partition(" ") for entry in log.split("\0") if entry]
    lines = [f"- {_text(subject)} ({name[:10]})" for name, _, subject in commits[:_MOST_COMMITS]] or ["None."]
    if len(commits) > _MOST_COMMITS:
        lines += ["", f"Earlier commits that are not listed: {len(commits) - _MOST_COMMITS}."]
    if git.ask(root, "rev-parse", "--is-shallow-repository") == "true" and not tag:
        lines += ["", "These notes were made in a shallow clone, and may lack earlier changes."]
    return [f"## Changes since {_text(tag)}" if tag else "## Changes", "", *lines]


def _text(raw: str) -> str:
    """Escape text as one line that Markdown shows as it is."""
    line = " ".join("".join(each if each.isprintable() else " " for each in raw).split())
    line = line if len(line) <= _LONGEST_SUBJECT else f"{line[: _LONGEST_SUBJECT - 1]}…"
    markup = r"[\\`*_\[\]<>&|~$]"
    line = re.sub(
        f"(?P<name>{_MENTION})|{markup}", lambda found: f"`{found[0]}`" if found[1] else f"\\{found[0]}", line
    )
    # At the start of a list item, these would open a heading or another list.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[#+-]))", r"\1\\", line)
