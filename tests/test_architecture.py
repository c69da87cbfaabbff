"""The rules of docs/architecture.md."""

import ast
import functools
import re
from graphlib import TopologicalSorter

from helpers import ROOT

SOURCES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in sorted((ROOT / "irltt").rglob("*.py"))}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): tree for path, tree in SOURCES.items()}


@functools.cache
def imports_of(module):
    """The modules of irltt that it imports, inside functions too."""
    found = set()
    run = (part for part in MODULES[module].body if not ast.unparse(part).startswith("if TYPE_CHECKING"))
    for node in (node for part in run for node in ast.walk(part)):
        if isinstance(node, ast.ImportFrom) and node.module:
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in inner}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return found & MODULES.keys() - {"irltt"}


def documented_layers():
    """Each part in the manual's map, with the number of its row, counted from the top."""
    table = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## The map")[2].partition("\n## ")[0]
    cells = [line.split("|")[1] for line in table.splitlines() if line.startswith("| `")]
    return {
        "irltt." + part.removesuffix(".py").strip("/").replace("/", "."): row
        for row, cell in enumerate(cells)
        for part in re.findall("`(.*?)`", cell)
    }


def test_a_part_imports_only_those_below_it_in_the_map():
    layers = documented_layers()

    def row(module):
        return layers[max((part for part in layers if f"{module}.".startswith(f"{part}.")), key=len)]

    own = [module for module in MODULES if module != "irltt"]
    assert [(module, other) for module in own for other in imports_of(module) if row(other) < row(module)] == []


def test_no_modules_import_each_other():
    order = TopologicalSorter({module: imports_of(module) for module in MODULES}).static_order()
    assert set(order) == MODULES.keys()  # a cycle raises an error that names its modules


def test_the_maths_and_the_remote_code_stand_alone():
    for package in ("irltt.irl.maths", "irltt.models"):
        used = {other for module in MODULES if module.startswith(package) for other in imports_of(module)}
        assert [other for other in used if not other.startswith(package)] == []


def test_no_module_reaches_for_a_private_attribute_of_another_object():
    def is_own(owner):
        return ast.unparse(owner) in ("self", "cls", "super()")

    reached = {
        (module, node.attr)
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr) and not is_own(node.value)
    }
    # A named tuple's `_replace` is public. Torch has no public way to ask whether a module has hooks, and
    # Transformers none to set the attention of a model that has no source file.
    allowed = ("_replace", "_forward_hooks", "_forward_pre_hooks", "_attn_implementation")
    # Torch has no public product of 8-bit integers, and its older releases no public way to ask if one is fast.
    allowed += ("_int_mm", "_is_vnni_supported")
    # Outside `torch.compile`, these two operators are its only way to MKL's packed weights.
    allowed += ("_mkl_linear", "_mkl_reorder_linear_weight")
    assert [(module, name) for module, name in reached if name not in allowed] == []


def test_every_public_class_says_what_it_is_for():
    classes = [(module, node) for module, tree in MODULES.items() for node in tree.body if type(node) is ast.ClassDef]
    assert [
        (module, node.name) for module, node in classes if node.name[0] != "_" and not ast.get_docstring(node)
    ] == []
