"""What tools leave about, which is nobody's work."""

import re
from pathlib import Path

PATTERNS = ("__pycache__", "*.pyc", "*.pyo", ".coverage", ".DS_Store")
"""Never captured, even where git does not ignore it."""

_LITTER = re.compile(
    r"(^|/)(__pycache__|\.\w*cache|\.hypothesis|\.vite[\w-]*|\.coverage|\.DS_Store)(/|$)|\.py[co]$"
)


def is_litter(path: str) -> bool:
    return bool(_LITTER.search(path))


def is_cache_folder(folder: Path) -> bool:
    """Cargo and others say so of their build folders."""
    return (folder / "CACHEDIR.TAG").exists()
