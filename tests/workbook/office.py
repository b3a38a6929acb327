"""A client that edits workbooks in LibreOffice, through the subprocess in office_server.py."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

SOFFICE_PATH = shutil.which("soffice")
SYSTEM_PYTHON = "/usr/bin/python3"


def is_installed():
    """Return whether `soffice` is on the PATH and the system Python can import `uno`."""
    if not (SOFFICE_PATH and Path(SYSTEM_PYTHON).exists()):
        return False
    return subprocess.run([SYSTEM_PYTHON, "-c", "import uno"], capture_output=True).returncode == 0


class Office:
    """A proxy that forwards method calls to `CalcDriver` in office_server.py. `office[name]` reads a named cell."""

    def __init__(self, profile_directory):
        command = [SYSTEM_PYTHON, Path(__file__).with_name("office_server.py"), SOFFICE_PATH, profile_directory]
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def _call_server(self, *request):
        """Send `request`, a method name followed by its arguments, and return the result."""
        print(json.dumps(request, default=str), file=self._server.stdin, flush=True)
        response = json.loads(self._server.stdout.readline())
        assert "error" not in response, response["error"]
        return response["result"]

    def __getattr__(self, method_name):
        return partial(self._call_server, method_name)

    def __getitem__(self, name):
        return self.get_values([name])[name]

    def fill_row(self, table_name, row_index, **contents_by_column):
        """Set cells in the 0-based row `row_index` of table `table_name`. Each keyword names a column."""
        for column, content in contents_by_column.items():
            self.set_cell(f"{table_name}_{column}", row_index, content)

    def quit(self):
        self._server.communicate(timeout=60)
