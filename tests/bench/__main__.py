"""Runs the benchmarks named as arguments, or all: each is a module here with a `main()`."""

import importlib
import pkgutil
import sys
from pathlib import Path

modules = pkgutil.iter_modules([str(Path(__file__).parent)])
for name in sys.argv[1:] or [module.name for module in modules if module.name[0] != "_"]:
    print(f"\n## {name}\n", flush=True)
    importlib.import_module(f"bench.{name}").main()
