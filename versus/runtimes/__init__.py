"""Where a worker runs. Nothing here knows TensorRT, or assumes a shared file system."""
