"""A problem's reference programs: each folder of baselines/, laid over the seed."""

from harness.model import Changes, File
from harness.problem.contents import Problem


def baselines_of(problem: Problem) -> dict[str, Changes]:
    """Files directly in baselines/ are shared: they go under every baseline's own."""
    shared: dict[str, File] = {}
    programs: dict[str, dict[str, File]] = {}
    for path, file in problem.files.items():
        match path.split("/", 2):
            case ["baselines", name]:
                shared[name] = file
            case ["baselines", label, name]:
                programs.setdefault(label, {})[name] = file
    return {label: shared | files for label, files in programs.items()}
