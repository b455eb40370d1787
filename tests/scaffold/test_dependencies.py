"""Projects whose dependencies git ignores, with the real Node, Cargo, Go and Maven."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

SECRET = "hunter2-not-a-real-token"


def write(root, files):
    """A Path is a link's target, and a dict is JSON."""
    for path, content in files.items():
        (place := root / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            place.symlink_to(content)
        else:
            place.write_text(content if isinstance(content, str) else json.dumps(content))
            place.chmod(0o755 if str(content).startswith("#!") else 0o644)


@pytest.fixture
def project(harness, git):
    git(harness.cwd, "init", "-q")
    return harness.cwd


@pytest.fixture
def outside(harness):
    """Runs a command as the user would, and skips the test where its tool is missing."""

    def run(*argv, **env):
        if not shutil.which(argv[0]):
            pytest.skip(f"{argv[0]} is not installed")
        done = subprocess.run(argv, cwd=harness.cwd, env=harness.env | env, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def inside(harness):
    """Makes the problem with `init`, and gives what a command prints in a candidate's copy."""

    def run(command, *options):
        done = harness("init", "--test", "true", "--benchmark", "true", "--untried", *options)
        assert done.returncode == 0, done.stderr
        (harness.cwd / "problem/evaluator.py").write_text(
            "def evaluate(candidate, task):\n"
            f"    done = candidate.run(['sh', '-c', {command!r}])\n"
            "    raise ValueError(done.stdout + done.stderr)\n"
        )
        return harness("eval", "problem").stdout

    return run


def package(folder, code, *needs):
    manifest = {"name": Path(folder).name, "dependencies": dict.fromkeys(needs, "*")}
    return {f"{folder}/package.json": manifest, f"{folder}/index.js": f"module.exports = {code}"}


STORE = "node_modules/.pnpm"
LAYOUTS = {
    "npm": {
        **package("node_modules/plugin", "require('@own/lib') + require('one')", "@own/lib", "one"),
        **package("node_modules/one", "1"),
        **package("lib/node_modules/one", "100"),
    },
    "pnpm": {
        **package(
            f"{STORE}/plugin@1/node_modules/plugin",
            "require('@own/lib') + require('one')",
            "@own/lib",
            "one",
        ),
        **package(f"{STORE}/one@1/node_modules/one", "1"),
        **package(f"{STORE}/one@2/node_modules/one", "100"),
        f"{STORE}/plugin@1/node_modules/@own/lib": Path("../../../../../lib"),
        f"{STORE}/plugin@1/node_modules/one": Path("../../one@1/node_modules/one"),
        "node_modules/plugin": Path(".pnpm/plugin@1/node_modules/plugin"),
        "lib/node_modules/one": Path(f"../../{STORE}/one@2/node_modules/one"),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_workspace_package_is_the_candidates_own(harness, project, outside, layout):
    files = {
        ".gitignore": "node_modules",
        "package.json": {"dependencies": {"plugin": "*", "@own/lib": "*"}},
        **package("lib", "require('one') + 10", "one"),
        "lib/cli.js": "#!/usr/bin/env node\nconsole.log('score', require('plugin'))",
        "node_modules/@own/lib": Path("../../lib"),
        "node_modules/.bin/own": Path("../@own/lib/cli.js"),
    }
    write(project, files | LAYOUTS[layout])
    outside("node", "node_modules/.bin/own")
    test = "mkdir -p node_modules/.cache && touch node_modules/.cache/new"
    commands = ["--test", test, "--benchmark", "node_modules/.bin/own"]
    figure = ["--figure", r"score (\d+)", "--direction", "maximize"]
    assert harness.json("init", "lib/index.js", *commands, *figure)["seed_score"] == 111
    shutil.rmtree(project / "node_modules/.cache", ignore_errors=True)  # Of the tests, run here.

    agent = (
        "shell:sed -i s/10/20/ lib/index.js && node_modules/.bin/own | grep 121 || git checkout ."
    )
    run = harness.json("start", "problem", "--agent", agent, "--generations", 1, "--population", 1)
    assert run["best"]["score"] == 121
    assert "node_modules" not in harness("diff", run["run"], 1).stdout
    assert not (project / "node_modules/.cache").exists()


def test_packages_are_read_only_and_their_credentials_unreadable(project, outside, inside):
    token = f"//localhost/:_authToken={SECRET}\n"
    files = {".gitignore": "node_modules", "a.js": "", ".npmrc": token, "b/.npmrc": "fund=false"}
    write(project, files | package("node_modules/one", "1") | {"node_modules/.npmrc": token})
    said = inside(
        "echo broken > node_modules/one/index.js; cat node_modules/one/index.js "
        f".npmrc b/.npmrc node_modules/.npmrc {project}/.npmrc {project}/node_modules/.npmrc"
    )
    assert "module.exports = 1" in said and "fund=false" in said and SECRET not in said


def test_a_monorepos_subfolder_gets_what_is_installed_above_it(harness, project, outside, inside):
    files = {
        ".gitignore": "node_modules",
        **package("app", "console.log('sum', require('one') + require('lib'))", "one", "lib"),
        **package("lib", "require('one') + 10", "one"),
        **package("other", repr(SECRET)),
        "lib/.env": SECRET,
        **package("node_modules/one", "1"),
        **package("app/node_modules/one", "100"),
        "node_modules/lib": Path("../lib"),
        "node_modules/other": Path("../other"),
    }
    write(project, files)
    outside("node", "app")
    problem = {
        "problem.md": "Add.",
        "problem.yaml": "objective: {direction: maximize}\nworkspace:\n  seed: ../app\n"
        "  dependencies: [../node_modules, ../app/node_modules]",
        "evaluator.py": "def evaluate(candidate, task):\n    raise ValueError(candidate.run("
        "['sh', '-c', 'node .; cat node_modules/lib/.env node_modules/other/index.js']).stdout)",
    }
    write(project / "problem", problem)
    said = harness("eval", "problem").stdout
    assert "sum 111" in said and SECRET not in said


def test_yarns_table_of_packages_still_leads_to_its_global_cache(harness, project, inside):
    write(harness.home, {".yarn/berry/cache/one.zip/a.txt": "from the cache"})
    table = (
        '"packageLocation": "../home/.yarn/berry/cache/one.zip/",\n'
        '"packageLocation": "./.yarn/__virtual__/one-1/2/home/.yarn/berry/cache/one.zip/",\n'
    )
    write(project, {".gitignore": ".pnp.*", "a.js": "", ".pnp.cjs": table})
    said = inside("cat .pnp.cjs; cat $(head -1 .pnp.cjs | cut -d'\"' -f4)/a.txt")
    assert "from the cache" in said
    ups, rest = re.findall(r'"((?:\.\./)+)([^"]+)"', said)[0]
    assert f"/one-1/{ups.count('/') + 1}/{rest}" in said


def test_a_link_that_leaves_the_seed_is_named(harness, project, tmp_path):
    write(tmp_path, {"corpus/a.txt": "a", "tables/b.txt": "b"})
    links = {"corpus": Path("../corpus"), "tables": tmp_path / "tables", "same.py": Path("a.py")}
    write(project, {"a.py": "print('score 1')"} | links)
    commands = ["--test", "true", "--benchmark", "python a.py", "--data", "tables"]
    made = harness("init", *commands, "--figure", r"score (\d+)", "--direction", "maximize")
    run = harness("start", "problem", "--agent", "shell:true", "--generations", 1)
    for said in (made.stdout, run.stderr):
        assert "out of the seed: corpus -> ../corpus. " in said


def test_missing_packages_are_refused_with_the_remedy(harness, project, inside):
    write(project, {".gitignore": "vendor", "a.py": "", "vendor/one/a.txt": "vendored"})
    assert "vendored" in inside("cat vendor/one/a.txt")
    shutil.rmtree(project / "vendor")
    assert "Install the project's packages" in harness("eval", "problem").stderr


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n{more}'


def test_cargo_builds_offline_from_the_users_downloads(harness, project, outside, inside, git):
    harness.env["RUSTUP_HOME"] = os.getenv("RUSTUP_HOME", str(Path.home() / ".rustup"))
    home, remote = harness.home, harness.home / "remote"
    files = {
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n[source.own]\n'
        f'directory = "crates"\n[registry]\ntoken = "{SECRET}"\n',
        ".cargo/credentials.toml": f'[registry]\ntoken = "{SECRET}"\n',
        "crates/one/Cargo.toml": crate("one"),
        "crates/one/.cargo-checksum.json": {"files": {}},
        "crates/one/src/lib.rs": "pub const N: u8 = 1;",
        "remote/Cargo.toml": crate("ten"),
        "remote/src/lib.rs": "pub const N: u8 = 10;",
    }
    write(home, files)
    git(remote, "init", "-q")
    git(remote, "add", "-A")
    git(remote, "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-qm", "Begin")
    files = {
        ".gitignore": "target\nCargo.lock",
        "Cargo.toml": crate("sum", f'[dependencies]\none = "1"\nten.git = "file://{remote}"'),
        "src/main.rs": 'fn main() { println!("sum {}", one::N + ten::N) }',
    }
    write(project, files)
    outside("cargo", "fetch")
    shutil.rmtree(remote)
    settings = f"$CARGO_HOME/*.toml {home}/.cargo/config.toml {home}/.cargo/credentials.toml"
    said = inside(f"cargo run; cat {settings}", "--build", "cargo build")
    assert "sum 11" in said and "Compiling" not in said and SECRET not in said


def test_go_finds_the_users_modules(harness, project, outside, inside, tmp_path):
    module = "module example.org/one\n"
    versions = tmp_path / "proxy/example.org/one/@v"
    write(versions, {"v1.0.0.mod": module, "v1.0.0.info": {"Version": "v1.0.0"}})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.org/one@v1.0.0/go.mod", module)
        archive.writestr("example.org/one@v1.0.0/one.go", "package one\nconst N = 11\n")
    files = {
        "go.mod": "module sum\ngo 1.18\nrequire example.org/one v1.0.0\n",
        "main.go": 'package main\nimport "example.org/one"\nfunc main() { println("sum", one.N) }',
    }
    write(project, files)
    proxy = f"file://{tmp_path}/proxy"
    outside("go", "mod", "tidy", GOPROXY=proxy, GOSUMDB="off", GOFLAGS="-modcacherw")
    assert "sum 11" in inside("./sum", "--build", "go build")


def pom(name, more=""):
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>org.example</groupId>"
        f"<artifactId>{name}</artifactId><version>1</version><packaging>pom</packaging>{more}"
        "</project>"
    )


def test_maven_finds_what_came_through_a_mirror(harness, project, outside, inside, tmp_path):
    write(tmp_path, {"mirror/org/example/base/1/base-1.pom": pom("base")})
    settings = (
        f"<settings><servers><server><id>own</id><password>{SECRET}</password></server></servers>"
        f"<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>file://{tmp_path}/mirror</url>"
        "</mirror></mirrors></settings>"
    )
    installed = ".m2/repository/org/example/sum/1/sum-1.jar"
    write(harness.home, {".m2/settings.xml": settings, installed: "the user's own build"})
    parent = "<groupId>org.example</groupId><artifactId>base</artifactId><version>1</version>"
    write(project, {"pom.xml": pom("sum", f"<parent>{parent}</parent>"), "A.java": ""})
    quick = "-XX:TieredStopAtLevel=1"  # Else Java spends most of so short a run on compiling.
    outside("mvn", "-B", "validate", MAVEN_OPTS=f"-Duser.home={harness.home} {quick}")
    shutil.rmtree(tmp_path / "mirror")
    private = f"{harness.home}/.m2/settings.xml {harness.home}/{installed}"
    validate = f'MAVEN_OPTS="$MAVEN_OPTS {quick}" mvn -B validate'
    said = inside(f"{validate}; cat $MAVEN_USER_HOME/settings.xml {private}", "--build", "")
    assert "BUILD SUCCESS" in said and SECRET not in said and "own build" not in said
