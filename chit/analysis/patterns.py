"""How the patterns of a change policy stand to each other."""

import re


def normal(pattern: str) -> str:
    return pattern.replace("\\", "/").removeprefix("./")


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def leaves_repository(pattern: str) -> bool:
    path = normal(pattern)
    return bool(re.match(r"/|~/|[A-Za-z]:/", path)) or ".." in path.split("/")


class Patterns:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._index = {normal(pattern): index for index, pattern in enumerate(patterns)}

    def covering(self, pattern: str) -> int | None:
        """The index of one that is sure to match every path that this pattern matches."""
        path = normal(pattern)
        names = path.split("/")
        candidates = [path]
        for depth in range(len(names)):
            folder = "".join(f"{name}/" for name in names[:depth])
            candidates += [f"{folder}**", f"{folder}**/*"]
            if not is_glob(folder):
                candidates += [folder, folder.removesuffix("/")]
            # A plain name stands for a folder too, so only a glob is known to end as it is spelt.
            if is_glob(path) and not is_glob(suffix := "." + names[-1].rpartition(".")[2]):
                candidates += [f"{folder}**/*{suffix}"] if path.endswith(suffix) else []
        return next((self._index[name] for name in candidates if name in self._index), None)
