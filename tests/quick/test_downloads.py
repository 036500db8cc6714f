import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.inputs import make_models
from versus.errors import InputError, MachineError
from versus.events import Listener
from versus.models.load import load_models
from versus.options import Options

MODEL = make_models.conv().SerializeToString()
GRAPH, WEIGHTS = make_models.split_weights("model.onnx_data")
FILES = {"/a.onnx": MODEL, "/cut.onnx": MODEL, "/other.onnx": MODEL + b"x"}
FILES |= {"/o/r/resolve/main/onnx/model.onnx": GRAPH, "/o/r/resolve/main/onnx/model.onnx_data": WEIGHTS}


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            if self.path not in FILES:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(FILES[self.path])))
            self.end_headers()
            return self.wfile.write(FILES[self.path][: 100 if "cut" in self.path else None])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", served.url)
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


def fetch(server, *names, listener=None):
    urls = [f"{server.url}/{name}" for name in names]
    Path("list.toml").write_text(f'[[model]]\nurl = {urls}\nsha256 = "{hashlib.sha256(MODEL).hexdigest()}"')
    return load_models(Options(model=["list.toml"]), listener or Listener())[0]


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
    (model,) = load_models(Options(model=["list.toml"]), Listener())
    assert Path(model.file.path).with_name("model.onnx_data").read_bytes() == WEIGHTS
