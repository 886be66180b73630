"""The rules that docs/architecture.md gives for the code's layout."""

import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def modules_used(source, modules):
    """The crate's own top-level modules that a file names, as `crate::a` or inside `crate::{a, b::{..}}`."""
    used = set(re.findall(r"\bcrate::(\w+)", source))
    for start in re.finditer(r"\bcrate::\{", source):
        depth, previous = 1, ","
        for token in re.findall(r"\w+|[{},]", source[start.end() :]):
            used |= {token} if depth == 1 and previous == "," else set()
            depth, previous = depth + (token == "{") - (token == "}"), token
            if depth == 0:
                break
    return used & modules


def test_the_reader_of_imports_sees_nested_lists():
    source = "use crate::{a::{b, c}, d};\nfn f() { crate::e::g(); }"
    assert modules_used(source, set("abcde")) == set("ade")


def test_no_two_modules_of_the_sidecar_import_each_other():
    folder = ROOT / "sidecar/src"
    module_of = {file: file.relative_to(folder).parts[0].removesuffix(".rs") for file in folder.rglob("*.rs")}
    uses = {module: set() for module in module_of.values()}
    for file, module in module_of.items():
        uses[module] |= modules_used(file.read_text(), set(uses)) - {module}

    order = list(graphlib.TopologicalSorter(uses).static_order())  # It raises an error that names any cycle.
    assert order.index("record") < order.index("progress") < order.index("engine")


def test_only_the_kafka_crate_names_rdkafka():
    crates = [file.parent for pattern in ("*/Cargo.toml", "lib/*/Cargo.toml") for file in ROOT.glob(pattern)]
    files = (file for crate in crates for file in [crate / "Cargo.toml", *crate.glob("src/**/*.rs")])
    naming = {file.relative_to(ROOT).parts[:2] for file in files if re.search(r"\brdkafka", file.read_text())}
    assert naming == {("lib", "kafka")}
