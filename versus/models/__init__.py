"""Starter models, downloads, ONNX inspection and shapes. Nothing here imports TensorRT."""
