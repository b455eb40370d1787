"""`init --holdout`: which files belong to the second benchmark, and so are kept from agents."""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import UserError
from harness.model import File, Files
from harness.problem.contents import HOLDOUT_FILES, HOLDOUT_LIST
from harness.scaffold.builds import (
    COMPILED,
    MAKEFILES,
    build_of_steps,
    find_build,
    made_for,
    make_rules,
)
from harness.scaffold.project import Project, joined, shell_words

COMMAND, BUILD = "hidden/holdout-command.txt", "hidden/holdout-build.txt"
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/opt", "/proc", "/sbin", "/sys", "/usr")
_NAME = re.compile(r"[\w./-]*\w\.\w+")
_TEST_NAME = re.compile(r"^test|(?<=[._-])(test|spec)(?=\.)")
_C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".cu")
_MAIN = re.compile(r"\bmain\s*\(|\b\w+_MAIN\b")
_WORD = re.compile(r"[\w./+-]+")


@dataclass(frozen=True)
class Holdout:
    command: str
    paths: list[Path]  # Within the project, where they stay.
    outside: dict[str, File]  # From elsewhere, by the place that they get in a copy.
    build: str = ""  # What its command would else compile on the clock.

    def files(self, root: Path, command: str) -> Files:
        """For the problem's folder. The manifest names nothing, since agents can read it."""
        listed = "".join(f"{path.relative_to(root)}\n" for path in self.paths)
        return {
            COMMAND: File(os.fsencode(f"{command}\n")),
            BUILD: File(os.fsencode(f"{self.build}\n")),
            HOLDOUT_LIST: File(os.fsencode(listed)),
            **{HOLDOUT_FILES + name: file for name, file in self.outside.items()},
        }

    def buildable(self, root: Path, build: str) -> str:
        """A build fails on a missing source, so each hidden one gets a stand-in."""
        steps = []
        for path in self.paths:
            if build and path.suffix in _C_FAMILY:
                name = path.relative_to(root)
                # It fails, so that it can never be timed in the holdout's place.
                has_main = _MAIN.search(path.read_text("utf-8", "replace"))
                text = "int main(void) { return 1; }" if has_main else ""
                folder, file = shlex.quote(str(name.parent)), shlex.quote(str(name))
                steps.append(f"(test -e {file} || (mkdir -p {folder} && echo '{text}' > {file}))")
        return " && ".join([*steps, build])


def find_holdout(command: str, project: Project, public: Sequence[Path], build: str) -> Holdout:
    """Its files are those that it names or is compiled from, or that those name, and that
    nothing else needs.

    `public` is what agents must have: the sources that the user named, data and dependencies.
    """
    root, seed, home = project.root, project.seed, project.root / project.home
    needed = [path for each in (*project.commands, build) for _, path in _named(each, home)]
    paths: list[Path] = []
    outside: dict[str, File] = {}
    for word, path in _named(command, home):
        is_shared = any(each.is_relative_to(path) for each in (home, *needed, *public))
        if is_shared or any(each in path.parents for each in public):
            continue
        if _is_program(path):
            continue
        # The user's test runner would collect a copy that is named like a test.
        name = _TEST_NAME.sub("holdout", path.name)
        if root in path.parents:
            paths.append(path)
        elif path.is_file() and not (home / name).exists():
            outside[os.path.relpath(home / name, root)] = File(
                path.read_bytes(), os.access(path, os.X_OK)
            )
            command = command.replace(word, f"./{name}")
        else:
            cause = "--holdout names it, but it lies outside the project and cannot be copied in"
            raise UserError(path, cause, "Move it into the project: agents will not see it")
    own = replace(project, commands=[command])
    shared = _programs(project)
    compiled = [each for each in _programs(own) if each not in shared]
    for program in compiled:
        if any(map((root / program).is_relative_to, public)):
            continue
        found = _own_sources(program, project, shared, build)
        paths += [root / each for each in found if root / each not in public]
        files = (file for each in paths for file in (each, *each.rglob("*")))
        if not any(each.suffix.lower() in COMPILED for each in files):
            cause = "no source of this program's own was found, so agents could read the holdout"
            remedy = f"Give it a file of its own, and name that: --holdout 'SOURCE=FILE {command}'"
            raise UserError(root / program, cause, remedy)
        paths += [root / program] * (program in seed)
    scripts = [each.read_bytes() for each in paths if each.is_file()]
    scripts += [each.content for each in outside.values()]
    paths += [
        each
        for each in _mentioned(scripts, [home, *(each.parent for each in paths)])
        if root in each.parents
        and not any(map(each.is_relative_to, (*needed, *public)))
        and _is_unmentioned(each, paths, root, seed)
    ]
    is_c = compiled and any(each.suffix in _C_FAMILY for each in paths)
    runs = [shlex.quote(f"./{os.path.relpath(each, project.home)}") for each in compiled]
    own_build = find_build(replace(own, commands=[command, *runs])) if is_c else build_of_steps(own)
    return Holdout(command, sorted(set(paths)), outside, own_build)


def _own_sources(program: str, project: Project, shared: list[str], build: str) -> list[str]:
    """Without those of the `shared` programs, and those that may be the library's."""
    root, seed, builder = project.root, project.seed, replace(project, commands=[build])
    theirs = {path for each in shared for path in _sources(project, each, builder)}

    def is_main(path: str) -> bool:
        return path.endswith(_C_FAMILY) and bool(_MAIN.search(project.text(path)))

    def is_named_once(path: str) -> bool:
        name = os.fsencode(os.path.basename(path))
        return bool(theirs) and sum(file.content.count(name) for file in seed.values()) <= 1

    if found := _sources(project, program, builder):
        return [path for path in found - theirs if is_main(path) or is_named_once(path)]
    alike = [each for each in seed if Path(each).stem == Path(program).name and each != program]
    return [
        each
        for each in alike
        if each not in theirs and (is_main(each) or _is_unmentioned(root / each, [], root, seed))
    ]


def _named(command: str, home: Path) -> Iterator[tuple[str, Path]]:
    try:
        words = shell_words(command)
    except ValueError as error:
        raise UserError(command, f"the shell cannot read it: {error}", "Correct it") from None
    for before, word in zip(["", *words], words):
        word = word.rpartition("=")[2]
        module = word.replace(".", "/") if before == "-m" else None
        spellings = [f"{module}.py", f"src/{module}.py"] if module else [word]
        if before in ("--example", "--bin", "--bench"):  # As Cargo finds them.
            spellings += [f"{each}/{word}.rs" for each in ("examples", "src/bin", "benches")]
        for each in filter(None, spellings):
            path = os.path.abspath(home / os.path.expanduser(each))
            may_be_built = each == word and "/" in word and not re.search(r"[\s:*$]", word)
            if (os.path.exists(path) or may_be_built) and before not in ("cd", "-C", ">", ">>"):
                yield word, Path(path)


def _is_program(path: Path) -> bool:
    """A tool of this machine or a build's output, which is no part of a benchmark."""
    if path.is_relative_to(Path.cwd()) or not any(map(path.is_relative_to, _SYSTEM)):
        return _is_executable(path) if path.is_file() else not path.exists()
    return True


def _mentioned(scripts: list[bytes], folders: list[Path]) -> Iterator[Path]:
    texts = (each[:100_000].decode(errors="replace") for each in scripts)
    for name in {name for text in texts for name in _NAME.findall(text)}:
        yield from filter(os.path.isfile, (Path(os.path.abspath(each / name)) for each in folders))


def _is_unmentioned(path: Path, own: list[Path], root: Path, seed: Files) -> bool:
    """By every file of the project that is not the holdout's own."""
    # These are imported without their suffix.
    mention = os.fsencode(path.stem if path.suffix in (".py", ".js") else path.name)
    return not any(
        mention in file.content
        for name, file in seed.items()
        if root / name not in (path, *own) and not name.endswith(".gitignore")
    )


def _is_executable(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def _programs(project: Project) -> list[str]:
    """Those of its own that its commands run, directly, by a script or by make."""
    found = []
    for step in project.steps:
        words = [word for path in step.paths for word in _WORD.findall(project.text(path))]
        paths = [*step.paths, *(joined(step.folder, word) for word in words if "/" in word)]
        if step.program == "make":
            rules = make_rules(project.root / step.folder)
            needs = (each for word in step.words[1:] for each in made_for(word, rules))
            paths += [joined(step.folder, each) for each in needs]
        found += [path for path in paths if _is_built(project.root, path)]
        first = joined(step.folder, step.words[0])
        if "/" in step.words[0] and first in step.paths and not (project.root / first).exists():
            found.append(first)
    return list(dict.fromkeys(found))


def _sources(project: Project, program: str, build: Project) -> set[str]:
    """`build` has the user's own build command, if there is one."""
    found = {*_by_make(project, program), *_by_declaration(project, program)}
    found |= set(_by_objects(project, program))
    for step in build.steps:
        found.update(step.paths if program in step.paths and "-o" in step.words else ())
    return {path for path in found if path in project.seed and path != program}


def _is_built(root: Path, name: str) -> bool:
    path = root / name
    is_own = os.path.isfile(path) and root in path.resolve().parents
    return is_own and not (path.parent.parent / "pyvenv.cfg").exists() and _is_executable(path)


def _by_make(project: Project, program: str) -> Iterator[str]:
    for folder in map(str, Path(program).parents):
        if not project.has(folder, *MAKEFILES):
            continue
        rules, needs = make_rules(project.root / folder), [os.path.relpath(program, folder)]
        for each in needs:
            needs += [need for need in rules.get(each, ()) if need not in needs]
            yield (path := joined(folder, each))
            if not project.holds(path):  # A pattern rule makes it from a source of its name.
                yield from (path.removesuffix(".o") + suffix for suffix in _C_FAMILY)


def _by_declaration(project: Project, program: str) -> Iterator[str]:
    """In CMake's or Meson's files."""
    name = re.escape(os.path.basename(program))
    declared = re.compile(rf"""(?i:executable|target_sources)\s*\(\s*['"]?{name}['"\s]([^)]*)""")
    for path in project.seed:
        if os.path.basename(path) in ("CMakeLists.txt", "meson.build"):
            for word in _WORD.findall(" ".join(declared.findall(project.text(path)))):
                yield joined(os.path.dirname(path), word.lstrip("/"))


def _by_objects(project: Project, program: str) -> Iterator[str]:
    """CMake names each object after its source, even where a loop declared the program."""
    top, name = project.root / Path(program).parts[0], glob.escape(os.path.basename(program))
    for folder in top.glob(f"**/CMakeFiles/{name}.dir"):
        for each in folder.rglob("*.o"):
            source = str(each.relative_to(folder).with_suffix("")).replace("__/", "../")
            yield joined(os.path.relpath(folder.parent.parent, top), source)
