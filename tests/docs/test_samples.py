"""Every command and code sample in the README and docs/ works, and prints what the page says.

Each page's samples run in order, in a directory that has the files they name. A `text` block right
after a sample is part of its output. A Rust sample is part of an example, which is run.

Needs what `.ci/run` has installed and built. Cargo's builds are made for debugging, to save time.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import ROOT, make_database, make_files

from harness import s3_server

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [path for depth in ("*", "*/*") for path in ROOT.glob(f"{depth}/examples/*.rs")]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
# These would run the tests again, so they must be steps of the script that runs them.
IN_CI = ["cargo test", "pip install ./connectors/python"]
# The benchmark runs its own page.
TESTED_PAGES = [page for page in PAGES if page.name != "benchmarks.md"]
QUOTED_ROOT = shlex.quote(str(ROOT))
PRELUDE = f"""set -eo pipefail
trap 'kill $(jobs -p) 2> /dev/null || true' EXIT
cargo() {{
    case $1 in
        run) command cargo run --quiet --manifest-path {QUOTED_ROOT}/Cargo.toml "${{@:3}}" ;;
        install) (cd {QUOTED_ROOT} && command cargo "$@" --debug --quiet) ;;
        test) ;;
        *) false ;;
    esac
}}
pip() {{ [ "$*" = "install ./connectors/python" ]; }}
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    make_files(directory)
    make_database(directory)
    return directory


@pytest.fixture(scope="module")
def environment(template, tmp_path_factory):
    installed = tmp_path_factory.mktemp("installed")
    # The package's `skipstone` comes first, since it has SQL.
    path = [Path(sys.executable).parent, installed / "bin", os.environ["PATH"]]
    settings = {name: value for name, value in os.environ.items() if "AWS_" not in name}
    settings |= {"PATH": ":".join(map(str, path)), "CARGO_INSTALL_ROOT": str(installed)}
    settings |= {"CARGO_TARGET_DIR": str(TARGET)}
    with s3_server.serve(tmp_path_factory.mktemp("s3")) as server:
        server.upload(template / "db", "db")
        yield settings | s3_server.environment(server.port)


def stripped(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def example_with(sample):
    """The example that has the sample's lines, in order."""
    for example in EXAMPLES:
        lines = iter(stripped(example.read_text()))
        if all(line in lines for line in stripped(sample)):
            return example
    pytest.fail(f"no example has this:\n{sample}")


def comparable(text):
    """Without times, and without spaces, so that a page may wrap a long line."""
    return re.sub(r"[\d.]+ ms|\s", "", text)


@pytest.mark.parametrize("page", TESTED_PAGES, ids=lambda page: page.name)
def test_a_pages_samples_work(page, template, environment, tmp_path):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    text, python, output = page.read_text(), "", ""
    # A page that loads a table starts without it.
    for table in re.findall(
        r"""(?:skipstone load db/|db\.load\(")(\w+)(?!.*(?:append|replace))""", text
    ):
        shutil.rmtree(tmp_path / "db" / table, ignore_errors=True)

    def run(*command):
        with (tmp_path / ".output").open("w+") as log:
            status = subprocess.call(
                command,
                cwd=tmp_path,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=3600,
            )
            log.seek(0)
            assert status == 0, f"{command[-1]}\n{log.read()}"
            return log.read()

    def flush_python():
        return run(sys.executable, "-c", python) if python else output

    for language, sample in BLOCK.findall(text):
        if language == "python":
            python += sample
        elif language == "sh":
            output = run("bash", "-c", PRELUDE + sample)
        elif language == "rust":
            if (example := example_with(sample)).stem == "load":
                shutil.rmtree(tmp_path / "db" / "orders", ignore_errors=True)
            shutil.rmtree(tmp_path / "db" / "visits", ignore_errors=True)
            output = run(TARGET / "debug" / "examples" / example.stem)
        elif language == "json":
            assert json.loads(sample).keys() == json.loads(stripped(output)[-1]).keys()
        else:
            assert language == "text"
            printed = output
            if python:
                before = shutil.copytree(tmp_path / "db", tmp_path / "before")
                printed = flush_python()
                shutil.rmtree(tmp_path / "db")
                before.rename(tmp_path / "db")
            assert comparable(sample) in comparable(printed), f"{sample}\nis not in\n{printed}"
    flush_python()


@pytest.mark.parametrize("command", IN_CI)
def test_the_commands_that_run_the_tests_are_steps_of_ci(command):
    steps = (ROOT / ".ci" / "run").read_text().replace('"$venv/bin/pip"', "pip").splitlines()
    assert any(set(command.split()) <= set(step.split()) for step in steps)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "format-spec.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
