"""docs/tutorial.md, followed to the letter with PyTorch, an S3 server and a browser."""

import os
import zipfile
from unittest import mock

from support import ROOT, manual
from support.browser import chromium
from support.servers import free_ports

# `make test` has done what these do.
PREPARATION = ("make all build/faulty_layer.so", "pip install torch ./gen/python")


def download_reproducer(url):
    """Does what the tutorial says of the dashboard, and gives the names of the files."""
    with chromium() as browser:
        page = browser.new_page()
        page.goto(url, timeout=120_000)
        front = page.text_content("main")
        assert all(word in front for word in ("ranker", "lavapipe", "monday", "tuesday"))
        assert "VK_LAYER_TANK_faulty" in front
        page.locator("main a[href^='result/']").first.click(timeout=120_000)
        assert "The first wrong kernel is" in page.text_content("main")
        assert "tank run ranker@" in page.text_content("main")
        with page.expect_download(timeout=120_000) as download:
            page.get_by_text("Download the reproducer").click()
        return zipfile.ZipFile(download.value.path()).namelist()


def test_the_tutorial(tank, seaweed, tmp_path):
    bucket, address = seaweed.remote(), f"127.0.0.1:{free_ports(1)[0]}"

    def here(text):
        text = text.replace("tank serve", f"tank serve --listen {address}")
        return text.replace("s3://models/tank", bucket.location).replace("127.0.0.1:8080", address)

    with manual.Shell(tank, ROOT, bucket.env) as shell:
        for step in manual.steps("tutorial.md"):
            text = here(step.text)
            if step.language == "python":
                with mock.patch.dict(os.environ, shell.env):
                    exec(text, {"__name__": "__main__"})
            elif step.language == "yaml":
                (tmp_path / text.split()[1]).write_text(text)
            elif not text.startswith(PREPARATION):
                manual.assert_shown(map(here, step.shown), shell.run(text, step.status))
            if "CHECKOUT=" in text:
                shell.folder = tmp_path
            if "tank serve" in text:
                downloaded = download_reproducer(f"http://{address}")
    bug = tmp_path / "bug"
    files = [path.relative_to(bug) for path in bug.rglob("*") if path.is_file()]
    assert set(downloaded) == {f"reproducer/{path}" for path in files}
