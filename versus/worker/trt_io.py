"""An engine's inputs and outputs: one interface over the bindings API (7.x to 8.4) and named tensors (8.5 on)."""

import array
import ctypes
import time
from typing import Any, Callable, Dict, List, Optional, Tuple

from .cuda import Cuda
from .interface import bindings_of
from .journal import Journal, Json, Refused, Unsupported
from .layouts import MemoryLayout
from .lifetime import keep
from .tensor_files import OutputsFile, OutputValues, read_input
from .tensor_types import TYPES, can_convert, converted
from .trt_types import name_of


def must_work(call: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a TensorRT function and returns its result. Raises Refused if the call raises or returns False."""
    try:
        result = call(*arguments)
    except Exception as error:
        raise Refused(f"{type(error).__name__}: {error}") from None
    if result is False:
        raise Refused("")
    return result


def new_context(engine: Any, profile: int, cuda: Cuda) -> Any:
    """Creates an execution context, and selects the optimization profile with this index."""
    context = keep(engine.create_execution_context())
    if context is None:
        raise Refused("")
    # It starts with the first profile.
    if profile and hasattr(context, "set_optimization_profile_async"):
        must_work(context.set_optimization_profile_async, profile, cuda.stream)
        cuda.wait()
    elif profile:
        context.active_optimization_profile = profile
    return context


class IoTensor:
    """One input or output of an engine, with its current shape and its buffers on the host and on the device."""

    def __init__(self, name: str, is_input: bool, dtype: Any) -> None:
        kind = name_of(dtype)
        if kind not in TYPES:
            raise Unsupported(f"{name} has the type {kind}, which versus cannot feed or read")
        self.name, self.is_input = name, is_input
        self.dtype, self._item_size = TYPES[kind]
        self.shape: Tuple[int, ...] = ()
        self.format = "LINEAR"
        self.host = self.device = self.device_capacity = self.host_capacity = 0
        self.data_dependent = False
        self.is_on_host = False
        """Whether TensorRT writes this output to the host's memory, as it does with the results of shape arithmetic."""

    @property
    def layout(self) -> MemoryLayout:
        return MemoryLayout(self.format, self.shape, self._item_size, self.name)

    @property
    def size(self) -> int:
        """The tensor's size in bytes at its current shape, including padding."""
        return self.layout.length * self._item_size

    def as_output(self) -> OutputValues:
        """Copies the tensor's values out of its host buffer, in the linear format."""
        data = b""
        if self.size:
            data = bytes((ctypes.c_char * self.size).from_address(self.host))
        return OutputValues(self.name, self.layout.to_linear(data), self.dtype, self.shape, self.data_dependent)


def _values(tensor: IoTensor, given: Json, data: bytes) -> bytes:
    """Converts an input's bytes to the data type and the layout that the engine expects.

    Those differ from the model's if an I/O format was set, and releases before 9 also changed types by themselves.
    """
    if not can_convert(given["dtype"], tensor.dtype):
        raise Unsupported(
            f"{tensor.name} is {given['dtype']} in the model and {tensor.dtype} in the engine, so versus cannot feed it"
        )
    return tensor.layout.from_linear(converted(data, given["dtype"], tensor.dtype))


class Io:
    """Holds the input and output buffers of one execution context, and runs inferences on them."""

    def __init__(self, trt: Any, engine: Any, context: Any, cuda: Cuda, request: Json) -> None:
        self._trt, self._engine, self._context, self._cuda = trt, engine, context, cuda
        self._named = hasattr(engine, "num_io_tensors")
        self._allocators: Dict[str, Any] = {}
        self._request = request
        self.tensors = [IoTensor(*binding) for binding in bindings_of(trt, engine)]
        # The bindings API numbers each profile's tensors after those of the profile before it.
        self._first_binding = request["profile"] * len(self.tensors)
        if request["has_formats"]:
            self._read_formats()
        self.bind(request["timed"])

    def _read_formats(self) -> None:
        """Asks the engine for the memory format of each tensor."""
        for index, tensor in enumerate(self.tensors, self._first_binding):
            if not self._named:
                tensor_format = self._engine.get_binding_format(index)
            elif self._request["profile"]:
                tensor_format = self._engine.get_tensor_format(tensor.name, self._request["profile"])
            else:
                tensor_format = self._engine.get_tensor_format(tensor.name)
            tensor.format = name_of(tensor_format)
            if not tensor.is_input and tensor.dtype == "int8":
                raise Unsupported(f"{tensor.name} is int8 in the engine, and without its scale versus cannot read it")

    def bind(self, inputs: Json) -> None:
        """Gives the context the shapes and values of one set of inputs, and allocates memory for the outputs."""
        for index, tensor in enumerate(self.tensors, self._first_binding):
            if tensor.is_input:
                if tensor.name not in inputs:
                    raise Unsupported(f"{tensor.name} is not a tensor, so versus cannot feed it")
                self._feed(index, tensor, inputs[tensor.name])
        for index, tensor in enumerate(self.tensors, self._first_binding):
            if not tensor.is_input:
                self._allocate_output(index, tensor)
        if self._named and any(tensor.is_on_host for tensor in self.tensors):
            # It is this call that writes those outputs.
            must_work(self._context.infer_shapes)

    def _feed(self, index: int, tensor: IoTensor, given: Json) -> None:
        """Copies one input's values to its host buffer, and tells the context its shape and address."""
        engine, context = self._engine, self._context
        tensor.shape = tuple(given["shape"])
        data = _values(tensor, given, read_input(self._request, given))
        self._grow_host(tensor)
        self._grow_device(tensor, tensor.size)
        ctypes.memmove(tensor.host, data, len(data))
        if self._named:
            if -1 in tuple(engine.get_tensor_shape(tensor.name)):
                must_work(context.set_input_shape, tensor.name, tensor.shape)
            if engine.is_shape_inference_io(tensor.name) or self._lies_on_host(index, tensor):
                must_work(context.set_tensor_address, tensor.name, tensor.host)
            else:
                must_work(context.set_tensor_address, tensor.name, tensor.device)
        elif engine.is_shape_binding(index):
            must_work(context.set_shape_input, index, array.array("i", data).tolist())
        elif -1 in tuple(engine.get_binding_shape(index)):
            must_work(context.set_binding_shape, index, tensor.shape)

    def _output_shape(self, index: int, tensor: IoTensor) -> Tuple[int, ...]:
        """The shape that the context has worked out for an output from the current inputs."""
        if self._named:
            return tuple(self._context.get_tensor_shape(tensor.name))
        return tuple(self._context.get_binding_shape(index))

    def _allocate_output(self, index: int, tensor: IoTensor) -> None:
        """Gives one output its memory, or an output allocator if its shape depends on the data."""
        context = self._context
        # A shape that could not be worked out has a rank of -1, which only `tuple` objects to.
        tensor.shape = must_work(self._output_shape, index, tensor)
        aliased = self._aliased_input(tensor)
        if aliased:
            tensor.shape, tensor.device = aliased.shape, aliased.device
            must_work(context.set_tensor_address, tensor.name, tensor.device)
            return
        if any(length < 0 for length in tensor.shape):
            if not self._named:
                raise Refused(f"the engine could not work out the shape of {tensor.name}")
            tensor.data_dependent = True
            if tensor.name not in self._allocators:
                self._allocators[tensor.name] = self._allocator(tensor)
                context.set_output_allocator(tensor.name, self._allocators[tensor.name])
            return
        if self._lies_on_host(index, tensor):
            self._place_on_host(index, tensor)
            return
        self._grow_device(tensor, tensor.size)
        if self._named:
            must_work(context.set_tensor_address, tensor.name, tensor.device)

    def _aliased_input(self, output: IoTensor) -> Optional[IoTensor]:
        """The input that this output updates in place, as with a KV cache, or None. The two must share an address."""
        if not hasattr(self._engine, "get_aliased_input_tensor"):
            return None
        name = self._engine.get_aliased_input_tensor(output.name)
        for tensor in self.tensors:
            if tensor.name == name:
                return tensor
        return None

    def _lies_on_host(self, index: int, tensor: IoTensor) -> bool:
        """Whether TensorRT expects this tensor in host memory."""
        if self._named:
            return str(self._engine.get_tensor_location(tensor.name)).endswith("HOST")
        return bool(self._engine.is_shape_binding(index) and not self._engine.is_execution_binding(index))

    def _place_on_host(self, index: int, output: IoTensor) -> None:
        """Gives a host buffer to an output that TensorRT computes on the host, such as a shape."""
        output.is_on_host = True
        self._grow_host(output)
        if self._named:
            must_work(self._context.set_tensor_address, output.name, output.host)
        else:
            values = array.array("i", must_work(self._context.get_shape, index)).tobytes()
            ctypes.memmove(output.host, values, output.size)

    def _grow_device(self, tensor: IoTensor, size: int) -> None:
        """Makes sure that the tensor's device buffer holds `size` bytes. A buffer that is replaced loses its values."""
        if not tensor.device or size > tensor.device_capacity:
            self._cuda.free(tensor.device)
            tensor.device, tensor.device_capacity = self._cuda.allocate(size), size

    def _grow_host(self, tensor: IoTensor) -> None:
        """Makes sure that the tensor's host buffer fits its current shape. A replaced buffer loses its values."""
        if not tensor.host or tensor.size > tensor.host_capacity:
            self._cuda.unpin(tensor.host)
            tensor.host, tensor.host_capacity = self._cuda.pinned(tensor.size), tensor.size

    def _allocator(self, tensor: IoTensor) -> Any:
        """Creates the output allocator through which TensorRT sizes an output with a data-dependent shape."""
        grow = self._grow_device

        class Allocator(self._trt.IOutputAllocator):  # type: ignore[misc,name-defined]
            def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int:
                grow(tensor, size)
                return tensor.device

            def reallocate_output_async(
                self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
            ) -> int:
                return self.reallocate_output(tensor_name, memory, size, alignment)

            def notify_shape(self, tensor_name: str, shape: Any) -> None:
                tensor.shape = tuple(shape)

        return Allocator()

    def let_go_of_context(self) -> None:
        """Drops the reference to the execution context, so that Python can free it."""
        self._context = None

    def _bindings(self) -> List[int]:
        """The device addresses for the bindings API, with null for each binding of the other profiles."""
        later = self._engine.num_bindings - self._first_binding - len(self.tensors)
        return [0] * self._first_binding + [tensor.device for tensor in self.tensors] + [0] * int(later)

    def enqueue(self) -> None:
        if self._named:
            done = self._context.execute_async_v3(self._cuda.stream)
        else:
            done = self._context.execute_async_v2(self._bindings(), self._cuda.stream)
        if not done:
            raise Refused("")

    def timed_enqueue(self) -> float:
        """Enqueues one inference, and returns the seconds that the host took to do so."""
        began = time.perf_counter()
        self.enqueue()
        return time.perf_counter() - began

    def run_profiled(self) -> None:
        """Runs one inference for the profiler. Old releases report layer times only from the blocking call."""
        if self._named:
            self.enqueue()
            self._cuda.wait()
        elif not self._context.execute_v2(self._bindings()):
            raise Refused("")

    def upload(self) -> None:
        for tensor in self.tensors:
            if tensor.is_input and tensor.size:
                self._cuda.upload(tensor.device, tensor.host, tensor.size)

    def download(self) -> None:
        for tensor in self.tensors:
            if not tensor.is_input and tensor.size and not tensor.is_on_host:
                self._grow_host(tensor)
                self._cuda.download(tensor.host, tensor.device, tensor.size)

    def outputs(self, inputs: Json) -> List[OutputValues]:
        """Runs one inference on a set of inputs, at their own shapes, and returns the outputs."""
        self.bind(inputs)
        self.upload()
        self.enqueue()
        self._cuda.wait()
        self.download()
        self._cuda.wait()
        return [tensor.as_output() for tensor in self.tensors if not tensor.is_input]

    def save_outputs(self, journal: Optional[Journal] = None) -> List[Json]:
        """Runs every set of inputs, saves the outputs to a file, and returns where each lies in it."""
        file = OutputsFile(self._request.get("output_room"), journal)
        for inputs in self._request["sets"]:
            file.add_set(self.outputs(inputs))
        return file.close()
