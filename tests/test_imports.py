"""A worker may import any module first, so no order of imports may meet a half-loaded module."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "earbench").rglob("*.py")
}


@cache
def imports_of(module):
    """Each module that it imports at its top, and whether it takes a name from it."""
    nodes = [node for node in ast.parse(FILES[module].read_bytes()).body if isinstance(node, ast.ImportFrom)]
    return [
        (whole, False) if (whole := f"{node.module}.{name.name}") in FILES else (node.module, True)
        for node in nodes
        if node.module in FILES
        for name in node.names
    ]


def load(module, loading, loaded):
    if parent := module.rpartition(".")[0]:
        load(parent, loading, loaded)
    if module not in loaded and module not in loading:
        for other, takes_a_name in imports_of(module):
            load(other, [*loading, module], loaded)
            assert other in loaded or not takes_a_name, " > ".join([*loading, module, other])
        loaded.add(module)


def test_every_module_can_be_the_first_one_imported():
    for module in FILES:
        load(module, [], set())
