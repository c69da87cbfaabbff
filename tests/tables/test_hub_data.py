"""Data sets on a stand-in for the Hub, read by the real `datasets`."""

import hashlib
import json
import os
import re
import subprocess
import sys
from urllib.parse import unquote, urlparse

import pyarrow
import pytest
from pyarrow import parquet
from stand_in_hub import StandInHub


def sha(text):
    return hashlib.sha1(text.encode()).hexdigest()


def parquet_of(name):
    parquet.write_table(pyarrow.table({"name": [name]}), file := pyarrow.BufferOutputStream())
    return file.getvalue().to_pybytes()


REVISIONS = {
    "me/towns": {
        "main": {"train.csv": b"name\nNew\n", "test.csv": b"name\nHeld\n"},
        "v1": {"train.csv": b"name\nOld\n"},
    },
    "me/script": {
        "main": {"script.py": b""},
        "refs/convert/parquet": {"en/train/0000.parquet": parquet_of("En"), "ru/train/0000.parquet": parquet_of("Ru")},
    },
}


class DataHub(StandInHub):
    """Serves `REVISIONS`, and answers 503 to any path that holds `failing`."""

    def __init__(self):
        super().__init__()
        self.failing = None
        self.RequestHandlerClass = type("Handler", (_DataRequests, self.RequestHandlerClass), {})


class _DataRequests:
    def do_GET(self):
        if self.server.failing and self.server.failing in self.path:
            return self.reply({}, 503)
        pattern = r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?"
        found = re.fullmatch(pattern, urlparse(self.path).path)
        if not found or found[1] not in REVISIONS:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        repo, action, revision, name = (unquote(part or "") for part in found.groups())
        branch = next((key for key in REVISIONS[repo] if (revision or "main") in (key, sha(key))), None)
        if branch is None:
            return self.reply({}, 404, X_Error_Code="RevisionNotFound")
        return self.answer(repo, action, name, REVISIONS[repo][branch], sha(branch))

    def answer(self, repo, action, name, files, commit):
        listed = [{"type": "file", "path": path, "size": len(data), "oid": sha(path)} for path, data in files.items()]
        folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
        listed += [{"type": "directory", "path": path, "oid": sha(path)} for path in sorted(folders)]
        if action in ("", "revision"):
            return self.reply({"id": repo, "sha": commit, "siblings": [{"rfilename": path} for path in files]})
        if action == "paths-info":
            return self.reply([item for item in listed if item["path"] in re.split("[=&]", self.body)])
        if action == "tree" and (not name or name in folders):
            inside = [item for item in listed if item["path"].startswith(f"{name}/".lstrip("/"))]
            is_recursive = "recursive=true" in self.path.lower()
            return self.reply([item for item in inside if is_recursive or item["path"].rpartition("/")[0] == name])
        if name not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        return self.reply(files[name], ETag=f'"{sha(commit + name)}"', X_Repo_Commit=commit)

    def do_POST(self):
        self.body = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.do_GET()

    do_HEAD = do_GET


# The Hub's client reads its address when it is imported, so it needs a process of its own. It retries without waiting.
READ = """
import json, sys, time
from irltt import load_tables
from irltt.errors import InputError
time.sleep = lambda seconds: None
for source, revision in json.loads(sys.argv[1]):
    try:
        print(load_tables(source, revision=revision)[0]["table"][0]["value"])
    except InputError as error:
        print(error)
"""


@pytest.fixture
def hub():
    server = DataHub()
    yield server
    server.shutdown()


@pytest.fixture
def read(hub, tmp_path):
    def run(*requests, offline="0"):
        quiet = {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": offline}
        env = os.environ | hub.environment(tmp_path) | quiet
        words = [sys.executable, "-c", READ, json.dumps(requests)]
        return subprocess.run(words, env=env, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout

    return run


def test_splits_revisions_and_scripts(read):
    expected = {
        ("me/towns@test", None): "Held",
        ("me/towns", "v1"): "Old",
        ("me/towns", None): "me/towns: has the splits train, test; name one, as in me/towns@train",
        ("me/towns", "v9"): "me/towns: has no revision 'v9'.*",
        ("me/nothing", None): "me/nothing: is neither a local file nor a data set that you can see.*",
        ("me/script", None): "me/script: is a script.* --data-revision .*refs/convert/parquet.*",
        ("me/script", "refs/convert/parquet"): "me/script: has the configurations en, ru; name one.*",
        ("me/script:ru", "refs/convert/parquet"): "Ru",
    }
    for line, pattern in zip(read(*expected).splitlines(), expected.values(), strict=True):
        assert re.fullmatch(pattern, line)


def test_a_failed_request_is_neither_an_absent_file_nor_a_reason_to_take_another_revision(hub, read):
    hub.failing = "/resolve/"
    assert "the request to the Hub failed" in read(("me/towns", "v1"))
    hub.failing = None
    assert read(("me/towns", "v1")) == "Old\n"
    for hub.failing in ("/api/", "/resolve/"):
        assert "the request to the Hub failed" in read(("me/towns@train", None))
    assert read(("me/towns", None), offline="1") == "Old\n"
