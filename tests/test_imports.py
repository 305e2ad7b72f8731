"""The shape of the import graph, beyond the layers that import-linter holds."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


@pytest.mark.parametrize("package", ["backlog", "backlog_sim"])
def test_no_modules_import_each_other_in_a_circle(package):
    """Imports inside functions and under `TYPE_CHECKING` count too."""
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert any(imports.values())
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)
