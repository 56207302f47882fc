"""The code blocks of the README and the manual, and a shell in which to follow them."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field
from tempfile import NamedTemporaryFile

from markdown_it import MarkdownIt

from support import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
GUIDES = [page for page in PAGES if page.startswith("guide-")]

# An indented block may also be a formula or a message, so there a command is told by its program.
PROGRAM = re.compile(r"(\w+=\S+ )*(\w+=\$\()?(tank|make|sudo|pip|export|cc|iree-\S+|\./\S+) ")


@dataclass
class Step:
    """A command ("sh") with lines that it prints, or a block of another language."""

    language: str
    text: str
    shown: list = field(default_factory=list)

    @property
    def status(self):
        return int(found[1]) if (found := re.search(r"# Exits with (\d)", self.text)) else 0


def tokens(page):
    return MarkdownIt().enable("table").parse(PAGES[page].read_text())


def steps(page):
    found = []
    for block in tokens(page):
        if block.type not in ("fence", "code_block"):
            continue
        lines = [line for line in block.content.replace("\\\n", "").splitlines() if line]
        if block.info == "console":
            for line in lines:
                if line.startswith("$ "):
                    found.append(Step("sh", line[2:]))
                else:
                    found[-1].shown.append(line)
        elif block.info in ("sh", ""):
            assert block.info or not lines[0].startswith("$ "), f"{page}: mark it as console"
            found += [Step("sh", line) for line in lines if block.info or PROGRAM.match(line)]
        else:
            found.append(Step(block.info, block.content))
    return found


def spans(page):
    """The code within its sentences and tables."""
    parts = (part for token in tokens(page) for part in token.children or [])
    return [part.content for part in parts if part.type == "code_inline"]


def assert_shown(lines, printed):
    """Each line is printed, in order. "…" stands for anything, and columns may have any width."""
    rest = iter(" ".join(line.split()) for line in printed.splitlines())
    for line in lines:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        assert any(re.fullmatch(pattern, got) for got in rest), f"no {line!r} in:\n{printed}"


class Shell(ExitStack):
    """Runs each line in bash, and keeps the variables that it sets. Servers last until the end."""

    def __init__(self, tank, folder, env):
        super().__init__()
        self.folder = folder
        self.env = tank.env | env

    def run(self, line, status=0):
        if "tank serve" in line:
            return self.start(line.partition("#")[0].rstrip(" &"))
        with NamedTemporaryFile("r") as variables:
            bash = ["bash", "-aec", f"trap 'env -0 >\"$0\"' EXIT\n{line}", variables.name]
            done = subprocess.run(bash, **self.options(), stderr=subprocess.STDOUT)
            self.env = dict(item.split("=", 1) for item in variables.read().split("\0")[:-1])
        assert done.returncode == status, f"{line}\n{done.stdout}"
        return done.stdout

    def start(self, line):
        server = subprocess.Popen(["bash", "-c", line], **self.options(), start_new_session=True)
        self.enter_context(server)
        self.callback(os.killpg, server.pid, signal.SIGTERM)
        printed = server.stdout.readline()
        assert printed.startswith("Serving"), line
        return printed

    def options(self):
        return {"cwd": self.folder, "env": self.env, "stdout": subprocess.PIPE, "text": True}
