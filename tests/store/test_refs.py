import subprocess

from harness.store.repo import Repo


def test_git_sees_every_ref_of_a_long_run_though_few_stay_loose(tmp_path):
    (repo := Repo(tmp_path, dict)).mend()
    old, new = (repo.commit({}, [], message, 0) for message in ("old", "new"))

    repo.refs.point("heads/best", old)
    for number in range(2100):
        repo.refs.point(f"attempts/{number}", old)
    repo.refs.point("heads/best", new)

    listing = subprocess.check_output(["git", "-C", tmp_path, "show-ref"], text=True)
    assert listing.count(f"{old} refs/attempts/") == 2100 and f"{new} refs/heads/best" in listing
    assert len(list((tmp_path / ".git/refs/attempts").iterdir())) < 200
