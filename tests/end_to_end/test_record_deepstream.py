"""`init --record` reads the DeepStream files on a command line. A small C program stands in for DeepStream's own."""

import shutil
from pathlib import Path

from tests.support.compiler import compile_program
from tests.support.recording import record, script, tables
from tests.support.scripted_models import scripted

LOADS_A_BUILDER = """\
    #include <fcntl.h>
    #include <sys/mman.h>
    #include <unistd.h>
    int main(void) {
        mmap(0, 1, PROT_READ, MAP_PRIVATE, open("libnvinfer_builder_resource.so", O_RDONLY), 0);
        return usleep(700000);
    }
"""
RUN = """\
    #!/bin/sh
    ./deepstream-app -c 'my configs/app.txt' &
    ./gst-launch-1.0 nvstreammux batch-size=30 ! nvinfer config-file-path= 'my configs/b.txt' batch-size=2 \\
        model-engine-file=b.engine ! nvinfer config-file-path='my configs/a.txt' ! fakesink batch-size=9 &
    ./ours '--config=my configs/c.txt' &
    ./other &
    sh -c 'sleep 0.3; :' 'my configs/d.txt'
    wait
"""


def test_files_on_a_command_line_are_read_with_what_the_pipeline_sets():
    compile_program("ours", LOADS_A_BUILDER)
    for program in ("deepstream-app", "gst-launch-1.0", "other"):
        shutil.copy("ours", program)
    Path("libnvinfer_builder_resource.so").write_text("x")
    for name in "abcd":
        script(f"my configs/{name}.txt", f"[property]\nonnx-file={name}.onnx\nbatch-size=4\n")
        scripted(Path(f"my configs/{name}.onnx"))
    script("my configs/app.txt", "[primary-gie]\nenable=1\nconfig-file=a.txt\n")

    said = " ".join(record(script("run.sh", RUN)).stderr.split())
    a, b, c = sorted(tables(), key=lambda table: table["name"])
    assert a == {"name": "a", "path": "my configs/a.onnx", "dims": {"batch": "1:4:4"}, "workspace": "450MiB"}
    assert (b["dims"], b["save_engine"]) == ({"batch": "1:2:2"}, "b.engine")
    assert c["not_carried"] == ["whatever ours sets in its own code, such as nvinfer's batch-size"]
    assert said.count("from C++") == 1 and "other: it uses TensorRT from C++" in said
