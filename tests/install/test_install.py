"""`make install`, `make deb` and `make dist`, and building where things are missing."""

import os
import re
import shutil
import subprocess
import tarfile
import tomllib

import pytest

from support import ROOT, program
from support.make import VERSION, make, make_deb, make_dist


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_command_and_the_python_module_have_one_version(tank):
    module = tomllib.loads((ROOT / "gen/python/pyproject.toml").read_text())["project"]
    assert tank("--version").stdout == f"tank {module['version']}\n"


def test_install_honours_prefix_and_destdir_and_uninstall_undoes_it(tank, tmp_path):
    stage = tmp_path / "stagé d"
    places = f"DESTDIR={stage}", "PREFIX=/opt/my tank"
    make("install", *places)
    prefix = stage / "opt/my tank"
    assert len(files_under(stage)) == len(files_under(prefix))
    assert files_under(prefix) >= {
        "share/man/man1/tank.1",
        "share/bash-completion/completions/tank",
        "share/zsh/site-functions/_tank",
        "share/doc/tank/LICENSE",
        "share/doc/tank/NOTICE",
        "share/doc/tank/docs/install.md",
        "share/doc/tank/nightly/recipes/tank-nightly.service",
    }
    assert os.access(prefix / "share/doc/tank/nightly/recipes/slurm.sh", os.X_OK)
    assert "dlrm-toy" in output(prefix / "bin/tank", "gen", "dlrm-toy", env=tank.env, cwd="/")

    (prefix / "bin/neighbour").touch()
    make("uninstall", *places)
    assert files_under(prefix) == {"bin/neighbour"}


def test_the_package_depends_only_on_libraries_and_certificates(tmp_path):
    program("dpkg-shlibdeps")
    package = make_deb(tmp_path, {"DPKG_DEB_COMPRESSOR_TYPE": "none"})
    depends = {name.split()[0] for name in output("dpkg-deb", "-f", package, "Depends").split(",")}
    assert {name for name in depends if not re.fullmatch(r"(lib|zlib).*\d\w?(t64)?", name)} == {
        "ca-certificates"
    }
    assert "libvulkan1" in depends and not re.search("llvm|mlir|python", " ".join(depends))
    assert not output("dpkg-deb", "-f", package, "Recommends").strip()

    root = tmp_path / "root"
    output("dpkg-deb", "-x", package, root)
    assert output(root / "usr/bin/tank", "--version") == f"tank {VERSION}\n"
    assert ".symtab" not in output("readelf", "-S", root / "usr/bin/tank")
    assert "3Dlabs" in (root / "usr/share/doc/tank/notices/glslang-dev").read_text()


@pytest.mark.full
def test_lintian_has_no_complaint(tmp_path):
    command = [program("lintian"), "--fail-on", "error,warning", make_deb(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def unpack_sources(folder):
    output("tar", "-xf", make_dist(folder), "-C", folder, umask=0o077)
    return folder / f"tank-{VERSION}"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return unpack_sources(tmp_path_factory.mktemp("dist"))


def test_an_unpacked_archive_makes_itself_again(sources, tmp_path):
    for litter in "build/tank", "tests/__pycache__/a.pyc", ".ruff_cache/b":
        (sources / litter).parent.mkdir(exist_ok=True)
        (sources / litter).touch()
    again = make_dist(tmp_path, sources)
    assert again.read_bytes() == (sources.parent / again.name).read_bytes()
    with tarfile.open(again) as archive:
        assert archive.getmember(f"{sources.name}/scripts/setup.sh").mode == 0o755


def path_without(folder, unwanted):
    """A PATH with all of the system's programs but those."""
    folder.mkdir()
    for name in os.listdir("/usr/bin"):
        if not re.fullmatch(unwanted, name):
            (folder / name).symlink_to(f"/usr/bin/{name}")
    return {"PATH": str(folder)}


def needs(done):
    return re.findall(r"^  (\S.*)", done.stderr, re.MULTILINE)


@pytest.mark.parametrize("goal", ["all", "nightly"])
def test_without_apt_the_build_lists_just_what_is_missing(sources, tmp_path, goal):
    modules = tmp_path / "modules"
    modules.mkdir()
    for folder in output("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        if os.path.isdir(folder):
            shutil.copytree(folder, modules, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    (modules / "jansson.pc").unlink()
    (modules / "libzip.pc").unlink()
    env = path_without(tmp_path / "bin", r"apt.*|dpkg.*|llvm-config.*")
    env |= {"PKG_CONFIG_LIBDIR": str(modules), "SETUP": "yes"}

    done = make(goal, folder=sources, status=2, env=env)
    assert [re.split("[,:]", line)[0] for line in needs(done)] == ["jansson", "libzip", "MLIR 22"]
    assert "LLVM_CONFIG=" in done.stderr and "make setup" not in done.stderr
    assert " CC " not in done.stdout


def llvm_config(prefix, version):
    script = prefix / "llvm-config"
    script.write_text(
        f"#!/bin/sh\ncase $1 in --version) echo {version} ;; --libdir) echo {prefix}/lib ;;\n"
        f"--includedir) echo {prefix}/include ;; esac\n"
    )
    script.chmod(0o755)
    return f"LLVM_CONFIG={script}"


def test_an_old_llvm_and_one_without_mlir_are_told_apart(sources, tmp_path):
    [need] = needs(make(llvm_config(tmp_path, "19.1.7"), folder=sources, status=2))
    assert need.endswith("is from LLVM 19.1.7")
    said = make(llvm_config(tmp_path, "22.0.0git"), folder=sources, status=2).stderr
    assert f"there is no {tmp_path}/lib/libMLIRCAPIIR.a" in said


@pytest.mark.full
def test_the_archive_builds_with_clang_and_an_mlir_elsewhere_and_no_git(tank, tmp_path):
    sources = unpack_sources(tmp_path)
    for name in "include", "lib":
        (tmp_path / name).symlink_to(output(program("llvm-config-22"), f"--{name}dir").strip())
    env = path_without(tmp_path / "bin", r"git.*|apt.*|dpkg.*|llvm-config.*|mold|ld\.mold")
    compilers = f"CC={program('clang-22')}", f"CXX={program('clang++-22')}"
    make(*compilers, llvm_config(tmp_path, "22.1.0"), folder=sources, env=env)
    make("install", f"PREFIX={tmp_path}/prefix", folder=sources, env=env)
    for command in "gen", "run":
        said = output(tmp_path / "prefix/bin/tank", command, "dlrm-toy", env=tank.env)
    assert "pass" in said
