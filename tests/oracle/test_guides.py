"""The three guides, each followed to the letter in an empty folder, with a copy of the program."""

import shutil

import pytest

from support import BINARY, manual


@pytest.mark.parametrize("page", manual.GUIDES)
def test_a_guide(page, tank, tmp_path, monkeypatch):
    for folder in "bin", "work":
        (tmp_path / folder).mkdir()
    shutil.copy(BINARY, tmp_path / "bin")
    monkeypatch.chdir(tmp_path / "work")
    with manual.Shell(tank, tmp_path / "work", {}) as shell:
        shell.env["PATH"] = f"{tmp_path / 'bin'}:{tank.env['PATH']}"
        for step in manual.steps(page):
            if step.language == "python":
                exec(step.text, {})
            elif step.language == "yaml":
                (shell.folder / step.text.split()[1]).write_text(step.text)
            else:
                manual.assert_shown(step.shown, shell.run(step.text, step.status))
