import json
import os
import re
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent


class Toolcast:
    """The binary that TOOLCAST names, serving with the example rule on free ports."""

    def __init__(self, folder):
        self.binary, self.data = os.environ.get("TOOLCAST", "toolcast"), folder / "data"
        config = folder / "toolcast.yaml"
        rules = (EXAMPLES / "rules/production.yaml").read_text()
        config.write_text(rules + "runs: {settle_after_root: 1s}\n")
        (folder / "inventory.json").write_bytes((EXAMPLES / "rules/inventory.json").read_bytes())
        ports = [f"--{port}=127.0.0.1:0" for port in ["grpc", "http", "admin"]]
        command = [self.binary, "serve", "--no-export", "--config", config, "--data-dir", self.data, *ports]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        line = next(line for line in self.process.stderr if "listening" in line)
        self.url, self.admin = (f"http://{re.search(rf'{port}=([0-9.:]+)', line)[1]}" for port in ["http", "admin"])

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            self.process.communicate(timeout=60)

    def stop_and_list_calls(self):
        self.stop()
        records = subprocess.check_output([self.binary, "calls", "--data-dir", self.data])
        return sorted(map(json.loads, records.splitlines()), key=lambda call: call["time"])


@pytest.fixture
def toolcast(tmp_path):
    server = Toolcast(tmp_path)
    yield server
    server.stop()
