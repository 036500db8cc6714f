"""Model lists, starter models, downloads, ONNX inspection and shapes. Nothing here imports TensorRT."""
