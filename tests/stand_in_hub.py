"""A stand-in for the Hub on loopback: enough of its API for the real client to push and download."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}  # by repository: the files that each commit uploaded
        self.files = {}  # by repository: the files that it holds now
        self.private = {}  # by repository: whether it was created private
        self.writers = set()  # the credentials with which repositories were created and written to
        self.failing = {}  # by repository and file: the status that a request for it gets
        self.refused = set()  # repositories whose commits fail
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def sha(self, repo):
        return hashlib.sha1(f"{repo}{len(self.commits[repo])}".encode()).hexdigest()

    def environment(self, home):
        return {"HF_ENDPOINT": self.url, "HF_HUB_DISABLE_XET": "1", "HF_TOKEN": "hf_secret", "HF_HOME": str(home)}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/validate-yaml":
            is_wrong = b"license: mine" in body
            return self.reply(
                {"errors": [{"message": "license must be one of ..."}]} if is_wrong else {}, 200 + 200 * is_wrong
            )
        if self.headers["Authorization"] == "Bearer hf_reader":
            return self.reply({"error": "you must use a write token"}, 403)
        hub.writers.add(self.headers["Authorization"])
        if self.path == "/api/repos/create":
            repo = f"{json.loads(body).get('organization') or 'me'}/{json.loads(body)['name']}"
            hub.private.setdefault(repo, json.loads(body).get("visibility") == "private")
            hub.files.setdefault(repo, {})
            hub.commits.setdefault(repo, [])
            return self.reply({"url": f"{hub.url}/{repo}"})
        repo, action = re.match(r"/api/models/(.+)/(preupload|commit)/", self.path).groups()
        if action == "preupload":
            answer = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [{"path": file["path"], **answer} for file in json.loads(body)["files"]]})
        if repo in hub.refused:
            return self.reply({"error": "no room"}, 403)
        return self.commit(repo, list(map(json.loads, body.splitlines())))

    def commit(self, repo, lines):
        hub = self.server
        added = {
            line["value"]["path"]: base64.b64decode(line["value"]["content"]) for line in lines if line["key"] == "file"
        }
        for line in lines:
            if line["key"] == "deletedFile":
                del hub.files[repo][line["value"]["path"]]
        hub.files[repo] |= added
        hub.commits[repo].append(added)
        self.reply({"commitUrl": f"{hub.url}/{repo}/commit/{hub.sha(repo)}", "commitOid": hub.sha(repo)})

    def do_GET(self):
        hub = self.server
        if self.path == "/api/models/me/whole/auth-check/write":  # for the others, this server has no such check
            return self.reply({}, 403 if self.headers["Authorization"] == "Bearer hf_reader" else 200)
        if "/v2/" in self.path:
            return self.reply({}, 404, X_Error_Code="RevisionNotFound")
        found = re.fullmatch(r"(/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", unquote(urlparse(self.path).path))
        if not found or found[2] not in hub.files:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        _, repo, action, name = found.groups()
        files, commit = hub.files[repo], {"X_Repo_Commit": hub.sha(repo)}
        if action in (None, "revision"):
            siblings = [{"rfilename": path} for path in files]
            return self.reply(
                {"id": repo, "sha": hub.sha(repo), "siblings": siblings, "private": hub.private.get(repo)}
            )
        if (repo, name) in hub.failing:
            return self.reply({}, hub.failing[repo, name])
        if action == "tree" and not name:
            return self.reply([{"type": "file", "path": p, "size": len(b), "oid": _oid(b)} for p, b in files.items()])
        if name not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", **commit)
        return self.reply(files[name], ETag=f'"{_oid(files[name])}"', **commit)

    do_HEAD = do_GET


def _oid(content):
    return hashlib.sha1(content).hexdigest()
