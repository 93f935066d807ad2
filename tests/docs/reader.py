"""Follows a page of the manual as a reader would: saves its files and runs its commands, in order.

A page needs no markup for this, only these habits:

- A block is a file if the paragraph before it ends with "as `NAME`:". If that ends with
  "end of `NAME`:", the block is added to the file.
- In a `console` block, a line that starts with `$ ` is a command. It must exit 0, or as its
  comment says: `# exits 1`.
- The lines under a command are all that it prints, except where `...` stands for some. A command
  with no lines under it may print anything.
- Ids, hashes and times differ from run to run. A later command that repeats a quoted id or hash
  gets the real one.
"""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.project import REPOSITORY

BLOCK = re.compile(
    r"(?:(?P<how>as|end\sof)\s`(?P<file>[^`]+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```",
    re.S | re.M,
)
NAME = r"\b(?:run-|batch-)?(?=[a-f]*\d)[0-9a-f]{7,}\b"
TIME = r"\b\d+(?:\.\d)?s\b"


@dataclass
class Reader:
    folder: Path
    names: dict = field(default_factory=dict)
    """The real id or hash for each that the page has quoted."""

    def follow(self, page):
        for block in BLOCK.finditer((REPOSITORY / page).read_text()):
            if block["file"]:
                self.save(block["file"], block["text"], add=block["how"] != "as")
            elif block["language"] == "console":
                for entry in re.split(r"^\$ ", block["text"], flags=re.M)[1:]:
                    command, *quoted = entry.rstrip("\n").split("\n")
                    self.run(command, quoted)

    def save(self, name, text, add):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.read_text() + text if add else text)

    def run(self, command, quoted=()):
        command = re.sub(NAME, lambda name: self.names[name[0]], command)
        code = re.search(r"# exits (\d+)", command)
        last_folder = Path.home() / "last-folder"
        done = subprocess.run(
            ["bash", "-ec", f"trap 'pwd > {last_folder}' EXIT\n{command}"],
            cwd=self.folder,
            env=os.environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )
        print(f"$ {command}\n{done.stdout}")  # For pytest to show, if this or a later one fails.
        self.folder = Path(last_folder.read_text().removesuffix("\n"))
        assert done.returncode == (int(code[1]) if code else 0), command
        if quoted:
            self.compare(quoted, done.stdout)

    def compare(self, quoted, printed):
        found = re.fullmatch("".join(map(_pattern, quoted)), printed)
        assert found, "the page quotes:\n" + "\n".join(quoted)
        self.names |= zip(re.findall(NAME, "\n".join(quoted)), found.groups(), strict=True)


def _pattern(line):
    """What a quoted line stands for, with a group for each id or hash in it."""
    if line.strip() == "...":
        return r"(?:.*\n)*?"
    pieces = re.split(f"({NAME}|{TIME})", line)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = (TIME if re.fullmatch(TIME, p) else r"([\w-]+)" for p in pieces[1::2])
    return "".join(pieces) + "\n"
