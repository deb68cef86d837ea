"""A gateway to a file system that answers as Hadoop's HttpFS does where that is not as WebHDFS."""

import json
import posixpath
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

EXCEPTIONS = {
    FileNotFoundError: "FileNotFoundException",
    NotADirectoryError: "ParentNotDirectoryException",
    FileExistsError: "FileAlreadyExistsException",
}


def refusal(exception, message="refused", status=403):
    return status, {"RemoteException": {"exception": exception, "message": message}}


class HttpFs(ThreadingHTTPServer):
    def __init__(self, fs, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.fs, self.root = fs, root
        self.uri = f"webhdfs://127.0.0.1:{self.server_port}"
        self.operations = []
        self.intercept = lambda op, query: None
        """May return a status and a body to answer with, or "hang up" to lose the true answer."""


def entry(status, name=""):
    return {
        "pathSuffix": name,
        "type": "DIRECTORY" if status.is_dir else "FILE",
        "length": 0 if status.is_dir else status.length,
        "modificationTime": hash(status.version) % 10**12,
        "permission": "755",
        "blockSize": 1 << 27,
        "replication": 1,
        "accessTime": 0,
        "owner": "alice",
        "group": "staff",
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        op, path = query["op"], self.server.root + unquote(url.path).removeprefix("/webhdfs/v1")
        self.server.operations.append(op)
        data = b"".join(iter(self.read_chunk, b"")) if "data" in query else None
        intercepted = self.server.intercept(op, query)
        if isinstance(intercepted, tuple):
            return self.answer(*intercepted)
        try:
            status, body = self.perform(op, path, query, data)
        except OSError as error:
            exception = EXCEPTIONS.get(type(error), "PathIsNotEmptyDirectoryException")
            status, body = refusal(exception, status=500)
        return None if intercepted else self.answer(status, body)

    do_PUT = do_POST = do_DELETE = do_GET

    def read_chunk(self):
        chunk = self.rfile.read(int(self.rfile.readline(), 16))
        self.rfile.readline()
        return chunk

    def answer(self, status, body):
        self.send_response(status)
        if status == 307:
            self.send_header("Location", f"http://{self.headers['Host']}{self.path}&data=true")
        if isinstance(body, dict):
            self.send_header("Content-Type", "application/json")
            body = json.dumps(body).encode()
        self.end_headers()
        self.wfile.write(body)

    def perform(self, op, path, query, data):
        fs = self.server.fs
        match op:
            case "GETFILESTATUS":
                return 200, {"FileStatus": entry(fs.stat(path))}
            case "LISTSTATUS":
                listed = fs.scandir(path) if fs.isdir(path) else [fs.stat(path)]
                return 200, {"FileStatuses": {"FileStatus": [entry(s, s.name) for s in listed]}}
            case "GETCONTENTSUMMARY":
                names = ("directoryCount", "fileCount", "length", "spaceConsumed")
                return 200, {"ContentSummary": dict(zip(names, fs.summary(path), strict=True))}
            case "OPEN":
                return 200, fs.read_bytes(path)[int(query["offset"]) :]
            case "CREATE" if data is None:
                return 307, b""
            case "CREATE":
                fs.write_bytes(path, data)
                return 201, b""
            case "MKDIRS":
                fs.makedirs(path, exist_ok=True)
                return 200, {"boolean": True}
            case "RENAME":
                target = self.server.root + query["destination"]
                if fs.isdir(target):
                    target = posixpath.join(target, posixpath.basename(path))
                try:
                    fs.rename(path, target)
                except OSError:
                    return 200, {"boolean": False}
                return 200, {"boolean": True}
            case "DELETE":
                if found := fs.exists(path):
                    fs.delete(path, recursive=query["recursive"].lower() == "true")
                return 200, {"boolean": found}
        return 400, b""
