"""What is kept between runs, and where? The work directory:

    venv/                    the pinned packages, and Skipstone's own once SQL has been timed
    scale5-seed1/csv/        the data
    scale5-seed1/ENGINE/     an engine's tables; ENGINE.json beside it describes their load
    scale5-seed1/tpch*.json  TPC-H's queries as they were last run
    results/                 one JSON file a run

Each piece is marked finished last, so an interrupted run never leaves one that passes for whole.
"""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from harness import schema
from harness.workload import BENCHES


def note(message: str) -> None:
    """Progress goes to stderr, leaving stdout to the report."""
    print(message, file=sys.stderr, flush=True)


def prepare_python(work: Path) -> Path:
    """The interpreter of a virtual environment that holds `requirements.txt`."""
    venv = work / "venv"
    python = venv / "bin" / "python"
    wanted, installed = BENCHES / "requirements.txt", venv / "requirements.txt"
    if not (installed.exists() and installed.read_bytes() == wanted.read_bytes()):
        note(f"Installing the peers in {venv}")
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        pip_install(python, "--requirement", wanted)
        shutil.copyfile(wanted, installed)
    return python


def install_skipstone(python: Path, wheel: Path | None) -> None:
    """From the wheel, unless that very file is installed; with none, from this checkout."""
    installed = python.parent.parent / "skipstone-wheel.sha256"
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest() if wheel else ""
    if digest and installed.exists() and installed.read_text() == digest:
        return
    source = (wheel or BENCHES.parent / "connectors" / "python").resolve()
    note(f"Installing {source}")
    installed.unlink(missing_ok=True)
    pip_install(python, "--force-reinstall", "--no-deps", source)
    installed.write_text(digest)


def pip_install(python: Path, *arguments: str | Path) -> None:
    pip: list[str | Path] = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", *arguments], check=True)


def prepare_data(work: Path, python: Path, scale: float, seed: int) -> Path:
    """The directory of this scale and seed, with any files that its `csv` lacked."""
    dataset = work / f"scale{scale:g}-seed{seed}"
    csv, unfinished = dataset / "csv", dataset / "csv.unfinished"
    makers = [(schema.CORE, ["make_data"]), (schema.EXTRA, ["make_extras", f"--core={csv}"])]
    for tables, (module, *options) in makers:
        if missing := [f"{name}.csv" for name in tables if not (csv / f"{name}.csv").exists()]:
            note(f"Making {len(missing)} files in {csv}, about {1.6 * scale:.2g} GB when complete")
            make_empty(unfinished)
            options += [str(unfinished), f"--scale={scale}", f"--seed={seed}"]
            subprocess.run([python, "-m", f"harness.{module}", *options], cwd=BENCHES, check=True)
            csv.mkdir(exist_ok=True)
            for file in missing:
                shutil.move(unfinished / file, csv / file)
            shutil.rmtree(unfinished)
    return dataset


def make_empty(directory: Path) -> None:
    if directory.exists():
        shutil.rmtree(directory)
    directory.mkdir(parents=True)


def bytes_in(directory: Path) -> int:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file())


def read_into_cache(files: Iterable[Path]) -> None:
    """Reads every file once, so that no engine is timed waiting for the disk."""
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 24):
                pass
