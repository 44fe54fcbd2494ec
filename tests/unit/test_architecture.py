"""Imports point one way, as docs/architecture.md shows."""

import ast

import pytest

# Each layer may import only those before it.
LIBRARY_LAYERS = ["errors", "jit", "events", "storage", "statistics", "features", "models", "engine", "state"]
ADAPTERS = ["readers", "evaluation", "kafka"]
CONSUMERS = "consumers/streamnb_consumers"


def find_imports(path):
    """The dotted names that the package or module at `path` imports."""
    files = list(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    for file in files:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (parent + alias.name for alias in node.names)


def find_forbidden_imports(path, forbidden_modules):
    prefixes = tuple(f"{module}." for module in forbidden_modules)
    return [name for name in find_imports(path) if f"{name}.".startswith(prefixes)]


def test_library_imports_no_consumer_clock_or_pickle(project_root):
    forbidden = ["streamnb_consumers", "kafka", "click", "argparse", "socket", "time", "datetime", "pickle"]
    assert find_forbidden_imports(project_root / "streamnb", forbidden) == []


@pytest.mark.parametrize("layer", LIBRARY_LAYERS)
def test_library_layer_imports_only_lower_layers(layer, project_root):
    names = [f"{name}.".split(".") for name in find_imports(project_root / "streamnb" / layer)]
    imported_layers = {second for first, second, *_ in names if first == "streamnb"}
    assert imported_layers <= set(LIBRARY_LAYERS[: LIBRARY_LAYERS.index(layer) + 1])


@pytest.mark.parametrize("module", [*ADAPTERS, "decoders", "monitoring", "pipeline", "records", "replay", "inspection"])
def test_consumer_imports_no_other_adapter(module, project_root):
    forbidden = [f"streamnb_consumers.{other}" for other in [*ADAPTERS, "cli"] if other != module]
    if module != "kafka":
        forbidden.append("kafka")
    assert find_forbidden_imports(project_root / CONSUMERS / module, forbidden) == []
