"""A model's licence is in the manual, and travels with its artifact."""

import yaml

from support import ROOT


def test_each_downloaded_model_is_credited_with_its_licence():
    rows = (ROOT / "docs/zoo.md").read_text().splitlines()
    specs = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob("tank/zoo/*.yaml")}
    downloaded = {name: spec for name, spec in specs.items() if "repository" in spec}
    assert downloaded
    for name, spec in downloaded.items():
        [row] = [row for row in rows if f"/{spec['repository']})" in row]
        assert f"`{name}`" in row.split("|")[1] and row.endswith(f"| {spec['license']} |")


def test_a_fetched_model_carries_its_licence(tank, worker, tmp_path):
    spec = tmp_path / "mine.yaml"
    spec.write_text("{family: embedding, rows: 9, dim: 4, license: CC-BY-4.0}")
    tank("gen", spec)
    tank("push", tmp_path / "remote")
    worker("fetch", tmp_path / "remote")
    assert "CC-BY-4.0" in worker("show", "mine").stdout
