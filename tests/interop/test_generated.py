"""The files that deploy/generate writes."""

import sys

from programs import DEPLOY, run


def test_generated_files_are_current(tmp_path):
    run(sys.executable, "-B", DEPLOY / "generate/main.py", "--out", tmp_path)
    names = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(names) == 4
    stale = [str(name) for name in names if (tmp_path / name).read_text() != (DEPLOY / name).read_text()]
    assert stale == [], "run deploy/generate/main.py with the Python of `tests/interop/install python`"
