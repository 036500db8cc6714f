import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.inputs import make_models
from tests.support.made_up_runs import load
from versus.errors import InputError, MachineError
from versus.events import Listener

MODEL = make_models.conv().SerializeToString()
GRAPH, WEIGHTS = make_models.split_weights("model.onnx_data")
COMMIT = "c" * 40
FILES = {"/a.onnx": MODEL, "/cut.onnx": MODEL, "/other.onnx": MODEL + b"x"}
FILES |= {"/o/r/resolve/main/onnx/model.onnx": GRAPH, "/o/r/resolve/" + COMMIT + "/onnx/model.onnx_data": WEIGHTS}


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if self.path not in FILES:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(FILES[self.path])))
            self.send_header("ETag", hashlib.sha256(FILES[self.path]).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            return self.end_headers()

        def do_GET(self):
            served.asked.append(self.path)
            self.do_HEAD()
            self.wfile.write(FILES.get(self.path, b"")[: 100 if "cut" in self.path else None])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", served.url)
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def fetch(server, *names, listener=None):
    urls = [f"{server.url}/{name}" for name in names]
    Path("list.toml").write_text(f'[[model]]\nurl = {urls}\nsha256 = "{hashlib.sha256(MODEL).hexdigest()}"')
    return load("list.toml", listener=listener)[0]


def test_a_download_falls_back_shows_progress_and_is_cached(server):
    class Watcher(Listener):
        def progress(self, task, done, total, detail=""):
            seen.append((task, done, total))

    seen = []
    for _ in range(2):
        assert Path(fetch(server, "gone.onnx", "a.onnx", listener=Watcher()).file.path).read_bytes() == MODEL
    assert server.asked == ["/gone.onnx", "/a.onnx"]
    assert ("Downloading gone", len(MODEL), len(MODEL)) in seen


@pytest.mark.parametrize(
    ("name", "error", "text"),
    [
        ("cut.onnx", MachineError, "cannot download"),
        ("other.onnx", InputError, "sha256"),
        ("gone.onnx", InputError, "404"),
    ],
)
def test_a_bad_download_leaves_nothing(server, name, error, text):
    with pytest.raises(error, match=text):
        fetch(server, name)
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]


def test_a_repositorys_external_data_comes_along(server):
    Path("list.toml").write_text('[[model]]\nrepo = "o/r"\nfile = "onnx/model.onnx"')
    (model,) = load("list.toml")
    assert Path(model.file.path).with_name("model.onnx_data").read_bytes() == WEIGHTS
