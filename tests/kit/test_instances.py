import pytest

from harness import Task
from harness.errors import UserError
from harness.kit import instances
from tests.problems.applied import write


def names(folder, split):
    task = Task({"instances": "mine"}, split, 0, folder)
    return [path.name for path in instances.files(task, ".txt")]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("a.txt deep/B.TXT README.txt ._a.txt c.pdf", [["a.txt", "B.TXT"], ["a.txt", "B.TXT"], []]),
        ("Train/a.txt validation/b.txt holdout/c.txt", [["a.txt"], ["b.txt"], ["c.txt"]]),
        ("a.txt holdout/c.txt", [["a.txt"], ["a.txt"], ["c.txt"]]),
    ],
)
def test_the_holdout_never_shares_a_file_with_the_search(tmp_path, files, expected):
    write(tmp_path / "instances", dict.fromkeys(files.split(), ""))
    assert [names(tmp_path, split) for split in ("train", "validation", "holdout")] == expected


def test_a_folder_of_other_files_is_an_error(tmp_path):
    write(tmp_path / "instances", {"a.tsp": ""})
    with pytest.raises(UserError, match="mine: it has no file for the train split"):
        names(tmp_path, "train")
