"""The least that makes one build, and prints its seconds: bare_build.py MODEL LEVEL. Dynamic inputs are 1x128."""

import sys
import time

import tensorrt_rtx as trt

logger = trt.Logger(trt.Logger.ERROR)
builder = trt.Builder(logger)
network, config = builder.create_network(0), builder.create_builder_config()
parser = trt.OnnxParser(network, logger)
parser.parse_from_file(sys.argv[1])
config.builder_optimization_level = int(sys.argv[2])
config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 4 << 30)
if dynamic := [tensor for tensor in map(network.get_input, range(network.num_inputs)) if -1 in tuple(tensor.shape)]:
    profile = builder.create_optimization_profile()
    for tensor in dynamic:
        profile.set_shape(tensor.name, (1, 128), (1, 128), (1, 128))
    config.add_optimization_profile(profile)
began = time.perf_counter()
plan = builder.build_serialized_network(network, config)
print(time.perf_counter() - began)
sys.exit(plan is None)
