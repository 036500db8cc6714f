import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.inputs import make_models
from tests.support.command_line import compare, in_process, rows, samples
from tests.support.fake_runtime import World
from tests.support.reviews import compared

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


def test_an_export_downloads_again_what_the_cache_of_its_machine_lacks(server, monkeypatch, tmp_path):
    digest = hashlib.sha256(MODEL).hexdigest()
    Path("list.toml").write_text(f'[[model]]\nurl = "{server.url}/a.onnx"\nsha256 = "{digest}"\n')
    assert compared(World(), "8.6", "10.8", "-m", "list.toml") == 0
    shutil.rmtree("cache")
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "other-cache"))
    assert in_process("export", "run", "--out", "up") == 0
    assert [path.read_bytes() for path in Path("up").rglob("*.onnx")] == [MODEL]


@pytest.mark.network
def test_minilm_from_hugging_face_is_not_built_until_its_length_is_given():
    Path("list.toml").write_text('[[model]]\nrepo = "Xenova/all-MiniLM-L6-v2"\nfile = "onnx/model.onnx"')
    command = ["rtx-1.6", "rtx-1.7", "-m", "list.toml", "--rounds", "1"]
    assert "add, for example: --dim sequence_length=128" in compare(*command, expect=2)
    compare(*command, "--dim", "sequence_length=128", expect=3)
    assert rows(metric="engine_bytes")[0]["candidate_median"] > 40e6


@pytest.mark.network
def test_onnx_runtime_loads_a_model_whose_files_are_links_into_the_hubs_cache():
    for name, content, blob in (("model.onnx", GRAPH, "blobs/aa/graph"), ("model.onnx_data", WEIGHTS, "blobs/bb/data")):
        Path(blob).parent.mkdir(parents=True)
        Path(blob).write_bytes(content)
        Path("snapshot").mkdir(exist_ok=True)
        Path("snapshot", name).symlink_to(Path("..", blob))
    compare("ort-1.23", "ort-1.24.1", "-m", "snapshot/model.onnx", "--infer", "--rounds=1", expect=3)
    assert {sample["status"] for sample in samples(purpose=None)} == {"ok"}
