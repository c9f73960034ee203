"""Which code computed a result."""

import json
import subprocess
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

_CHECKOUT = Path(__file__).resolve().parents[2]


@cache
def versions() -> dict[str, str | None]:
    """Of `mammostyle` and `torch`, and the `commit`, which ends in "-dirty" after any edit."""
    return {"mammostyle": version("mammostyle"), "torch": version("torch"), "commit": _commit()}


def _commit() -> str | None:
    if not (_CHECKOUT / ".git").exists():  # pip notes the commit that it installs from (PEP 610).
        origin = json.loads(distribution("mammostyle").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id") or None
    git = ["git", "--no-optional-locks", "-C", str(_CHECKOUT)]
    try:
        commit, edits = (
            subprocess.run([*git, *query], capture_output=True, check=True, timeout=30).stdout
            for query in (["rev-parse", "HEAD"], ["status", "--porcelain", "--untracked-files=no"])
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return commit.decode().strip() + "-dirty" * bool(edits)
