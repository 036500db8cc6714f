trtexec --onnx=t5.onnx --fp16 --saveEngine=t5.plan
