"""The table of options. A row says how its option is read and written, and what it affects.

The flags, the keys of review files and of --vs, what `init` reads, and what joining, reuse, the repeat command and
export carry all come from here.
"""

from collections.abc import Sequence
from dataclasses import Field, dataclass, fields, replace

from versus.config import data_type_rows, setting_rows
from versus.config.metrics import METRICS
from versus.config.option_row import Affects, Option, Scope
from versus.config.setting_rows import Setting
from versus.config.values import builder, data_types, judging, models, placement
from versus.config.values.basic import (
    AbsolutePath,
    Duration,
    NumberList,
    OnOrOff,
    PathAsTyped,
    Pause,
    Share,
    Text,
    Texts,
    WholeNumber,
)

MODELS, BUILDER, JUDGING, INFERENCE, WHERE = "Models", "Builder", "Judging", "Inference", "Where it runs"
COMMON, PRECISION, DURATION, OUTPUT = "Common options", "Precision and types", "How long it takes", "Output"
GROUPS = (COMMON, MODELS, PRECISION, BUILDER, INFERENCE, JUDGING, DURATION, WHERE, OUTPUT)
RUN, MODEL, TARGET = Scope.RUN, Scope.MODEL, Scope.TARGET
ENGINE, SAMPLES, LIMITS, ROUNDS = Affects.ENGINE, Affects.SAMPLES, Affects.LIMITS, Affects.ROUNDS
VERDICT, RUNTIME, PLACE, COMMAND = Affects.VERDICT, Affects.RUNTIME, Affects.PLACE, Affects.COMMAND
_NUMBER_OF_ROUNDS = WholeNumber(1, 1000, "a verdict needs 3 or more")
_METRIC_KEYS = ", ".join(metric.key for metric in METRICS.values())
_EACH_NAMED_LAYER = (
    "for layer in map(network.get_layer, range(network.num_layers)):",
    "    if layer.name in [{names}]:",
)
_EACH_NAMED_LAYER_IN_CPP = (
    "for (int32_t i = 0; i < network->getNbLayers(); ++i)",
    "    if (auto* layer = network->getLayer(i); std::set<std::string>{{{names}}}.count(layer->getName()))",
)


# fmt: off
def _io_formats(port: str) -> Option:
    """The definition of --input-format or --output-format, for the `port` "input" or "output"."""
    tensor, tensor_in_cpp = f"    network.get_{port}(index)", f"    network->get{port.title()}(i)"
    return data_type_rows.IoFormats(
        PRECISION, TARGET, ENGINE, data_types.TensorFormats(), "fp16:chw",
        f"The type and layout of all {port}s, or of each, as in trtexec.",
        port=port, labelled=port + "s {}", title=f"an {port} format",
        offered=lambda offers: offers.product.makes_engines,
        in_python=(
            "for index in range({first}, {end}):",
            tensor + ".dtype = trt.DataType.{}",
            tensor + ".allowed_formats = {}",
        ),
        in_cpp=(
            "for (int32_t i = {first}; i < {end}; ++i)",
            tensor_in_cpp + "->setType(DataType::k{});",
            tensor_in_cpp + "->setAllowedFormats({});",
        ),
        trtexec={f"--{port}IOFormats": None},
    )


@dataclass(frozen=True, kw_only=True)
class Options:
    """One field per flag of `versus compare`, spelt the same way: `Options(opt_level=["0,3"], margin="10%")`.

    A flag that may be repeated takes a list.
    """

    model: Sequence[str] = Option(
        COMMON, RUN, ENGINE, Texts(), "MODEL",
        "An ONNX file, a folder, a glob or a list of models. Repeatable. Default: three generated models.", (),
        short_flag="-m", trtexec={"--onnx": None},
    ).field()
    dim: Sequence[str] = Option(
        COMMON, MODEL, ENGINE, models.Dimensions(), "NAME=N",
        "The size of a dynamic dimension: batch=1, sequence=1:128:512 (min:opt:max), or total=past+sequence.", (),
        name="dims", plural="dims",
    ).field()
    opt_level: Sequence[str] = setting_rows.Number(
        COMMON, TARGET, ENGINE, NumberList(0, 5, "TensorRT silently makes a higher level 5"), "0,3,5",
        "Builder optimization levels to try.", (),
        name="level", labelled="level {}", title="optimization levels", since="8.6", tuning=True,
        in_python=("config.builder_optimization_level = {}",),
        in_cpp=("config->setBuilderOptimizationLevel({});",),
        trtexec={"--builderOptimizationLevel": None},
    ).field()
    preview: Sequence[str] = setting_rows.Previews(
        COMMON, TARGET, ENGINE, builder.SwitchSets(), "+A,-B",
        "Preview features to switch on or off. Repeat it to try several sets; `default` changes none.", (),
        name="previews", title="the preview feature",
        in_python=(
            "config.set_preview_feature(trt.PreviewFeature.{}, True)",
            "config.set_preview_feature(trt.PreviewFeature.{}, False)",
        ),
        in_cpp=(
            "config->setPreviewFeature(PreviewFeature::k{}, true);",
            "config->setPreviewFeature(PreviewFeature::k{}, false);",
        ),
        trtexec={"--preview": None},
    ).field()
    vs: Sequence[str] = Option(
        COMMON, RUN, ENGINE, builder.Variations(), "CHANGE",
        "Also try the last target with a change, such as opt-level=5 or model=new.onnx.", (),
    ).field()
    infer: bool | None = Option(
        COMMON, MODEL, SAMPLES, OnOrOff(), "", "Run the engines too, and judge latency, outputs and GPU memory."
    ).field()
    out: str | None = Option(
        COMMON, RUN, COMMAND, PathAsTyped(), "DIR", "A new folder for the results. Default: one under reports/."
    ).field()

    shapes: Sequence[str] = Option(
        MODELS, MODEL, ENGINE, models.InputShapes(), "X:1x3,Y:1x8",
        "Input shapes, in trtexec's syntax. Inference is timed at these.", (),
        name="run", trtexec={"--shapes": None},
    ).field()
    min_shapes: Sequence[str] = Option(
        MODELS, MODEL, ENGINE, models.InputShapes(), "SHAPES", "The smallest shapes of the profile.", (),
        name="minimum", trtexec={"--minShapes": None},
    ).field()
    opt_shapes: Sequence[str] = Option(
        MODELS, MODEL, ENGINE, models.InputShapes(), "SHAPES", "The shapes to optimize for. Default: --shapes.", (),
        name="optimum", trtexec={"--optShapes": None},
    ).field()
    max_shapes: Sequence[str] = Option(
        MODELS, MODEL, ENGINE, models.InputShapes(), "SHAPES", "The largest shapes of the profile.", (),
        name="maximum", trtexec={"--maxShapes": None},
    ).field()
    plugin: Sequence[str] = Option(
        MODELS, MODEL, ENGINE, models.Plugins(), "[TARGET=]LIB", "A plugin library, for one target or for all.", (),
        name="plugins", plural="plugins", trtexec=dict.fromkeys(["--plugins", "--staticPlugins", "--dynamicPlugins"]),
    ).field()
    not_carried: Sequence[str] = Option(
        MODELS, MODEL, VERDICT, Texts(), "TEXT",
        "A part of your real build that this review lacks. Reports name it as not tested.", ()
    ).field()

    precision: Sequence[str] = setting_rows.Precision(
        COMMON, TARGET, ENGINE, builder.Precisions(), "fp32,fp16",
        "Precisions to try: fp32, fp16, bf16, int8, fp8, int4.", (),
        in_python=("config.set_flag(trt.BuilderFlag.{})",),
        in_cpp=("config->setFlag(BuilderFlag::k{});",),
        trtexec={f"--{name}": name for name in builder.PRECISIONS if name != "fp32"},
    ).field()
    calibration: str | None = Option(
        PRECISION, TARGET, ENGINE, AbsolutePath(), "FILE", "The model's INT8 calibration cache, for --precision int8.",
        trtexec={"--calib": None},
    ).field()
    strongly_typed: bool | None = data_type_rows.StronglyTyped(
        PRECISION, TARGET, ENGINE, OnOrOff(), "", "Take all types from the ONNX file, as 11 and RTX always do.",
        labelled="strong typing", label_of_default="weak typing",
        title="strong typing", since="9.0", tuning=True,
        offered=lambda offers: offers.strongly_typed or offers.trtexec_release >= (9, 0),
        trtexec={"--stronglyTyped": True},
    ).field()
    layer_precision: Sequence[str] = data_type_rows.PinSet(
        PRECISION, TARGET, ENGINE, data_types.LayerPins(), "NAME=TYPE",
        "Pin the type that these layers compute in. In NAME, * matches any text.", (),
        labelled="{} in {}", title="a pin of a layer's precision", offered=data_type_rows.takes_pins,
        in_python=(*_EACH_NAMED_LAYER, "        layer.precision = trt.DataType.{type}"),
        in_cpp=(*_EACH_NAMED_LAYER_IN_CPP, "        layer->setPrecision(DataType::k{type});"),
        trtexec={"--layerPrecisions": None},
    ).field()
    layer_output_type: Sequence[str] = data_type_rows.PinSet(
        PRECISION, TARGET, ENGINE, data_types.LayerPins(), "NAME=TYPE", "Pin the type of layers' outputs.", (),
        labelled="outputs of {} in {}", title="a pin of a layer's outputs", offered=data_type_rows.takes_pins,
        in_python=(
            *_EACH_NAMED_LAYER,
            "        for index in range({first}, {end}): layer.set_output_type(index, trt.DataType.{type})",
        ),
        in_cpp=(
            *_EACH_NAMED_LAYER_IN_CPP,
            "        for (int32_t j = {first}; j < {end}; ++j) layer->setOutputType(j, DataType::k{type});",
        ),
        trtexec={"--layerOutputTypes": None},
    ).field()
    precision_constraints: Sequence[str] = setting_rows.EnumSetting(
        PRECISION, TARGET, ENGINE, builder.EnumMembers({"OBEY": "obey", "PREFER": "prefer"}, usual="none"),
        "obey|prefer", "Whether the builder must obey the pins. Default: obey.", (),
        labelled="{} precision constraints", title="precision constraints", offered=data_type_rows.takes_pins,
        in_python=("config.set_flag(trt.BuilderFlag.{}_PRECISION_CONSTRAINTS)",),
        in_cpp=("config->setFlag(BuilderFlag::k{}_PRECISION_CONSTRAINTS);",),
        trtexec={"--precisionConstraints": None},
    ).field()
    input_format: str | None = _io_formats("input").field()
    output_format: str | None = _io_formats("output").field()
    tf32: bool | None = Option(
        PRECISION, TARGET, ENGINE, OnOrOff(), "", "Allow or forbid TF32. Default: allowed.", trtexec={"--noTF32": False}
    ).field()
    tactic_sources: Sequence[str] = setting_rows.Tactics(
        BUILDER, TARGET, ENGINE, builder.SwitchSets(), "+A,-B", "Tactic sources. Repeat it to try several sets.", (),
        name="tactics", title="the tactic source",
        in_python=(
            "config.set_tactic_sources(config.get_tactic_sources() | (1 << int(trt.TacticSource.{})))",
            "config.set_tactic_sources(config.get_tactic_sources() & ~(1 << int(trt.TacticSource.{})))",
        ),
        in_cpp=(
            "config->setTacticSources(config->getTacticSources() | (1U << static_cast<uint32_t>(TacticSource::k{})));",
            "config->setTacticSources(config->getTacticSources() & ~(1U << static_cast<uint32_t>(TacticSource::k{})));",
        ),
        trtexec={"--tacticSources": None},
    ).field()
    # trtexec has an argument for each builder flag. They are in containers/capabilities.csv.
    builder_flag: Sequence[str] = setting_rows.BuilderFlags(
        BUILDER, TARGET, ENGINE, builder.SwitchSets(), "+A,-B", "Builder flags. Repeat it to try several sets.", (),
        name="flags", title="the builder flag",
        in_python=("config.set_flag(trt.BuilderFlag.{})", "config.clear_flag(trt.BuilderFlag.{})"),
        in_cpp=("config->setFlag(BuilderFlag::k{});", "config->clearFlag(BuilderFlag::k{});"),
    ).field()
    # And for most of the parser's.
    parser_flag: Sequence[str] = setting_rows.ParserFlags(
        BUILDER, TARGET, ENGINE, builder.SwitchSets(), "+A,-B",
        "Flags of the ONNX parser. Repeat it to try several sets.", (),
        name="parser_flags", title="the parser flag",
    ).field()
    decomposable_attention: bool | None = Setting(
        BUILDER, TARGET, ENGINE, OnOrOff(), "",
        "Let an Attention node that has no fused kernel run as several kernels.",
        labelled="decomposable attention", label_of_default="fused attention only",
        title="decomposable attention", since="10.14", tuning=True,
        offered=lambda offers: offers.product.makes_engines and offers.trtexec_release >= (10, 14),
        in_python=(
            _EACH_NAMED_LAYER[0],
            "    if layer.type == trt.LayerType.ATTENTION_INPUT:",
            "        layer.__class__ = trt.IAttentionInputLayer",
            "        layer.attention.decomposable = True",
        ),
        in_cpp=(
            _EACH_NAMED_LAYER_IN_CPP[0],
            "    if (auto* layer = network->getLayer(i); layer->getType() == LayerType::kATTENTION_INPUT)",
            "        static_cast<IAttentionInputLayer*>(layer)->getAttention()->setDecomposable(true);",
        ),
        trtexec={"--decomposableAttentions=*": True},
    ).field()
    max_tactics: Sequence[str] = setting_rows.Number(
        BUILDER, TARGET, ENGINE, NumberList(1, 1_000_000), "2,8", "The most tactics to time for each layer.", (),
        labelled="at most {} tactics", title="a limit on tactics", since="10.4", tuning=True,
        in_python=("config.max_num_tactics = {}",),
        in_cpp=("config->setMaxNbTactics({});",),
        trtexec={"--maxTactics": None},
    ).field()
    tiling_level: Sequence[str] = setting_rows.EnumSetting(
        BUILDER, TARGET, ENGINE, builder.EnumMembers({"FAST": "1", "MODERATE": "2", "FULL": "3"}, usual="0"),
        "0,2", "Tiling optimization levels to try, from 0 (none, the default) to 3.", (),
        labelled="tiling level {}", title="a tiling level", since="10.8",
        offered=lambda offers: offers.product.makes_engines and offers.trtexec_release >= (10, 8),
        in_python=("config.tiling_optimization_level = trt.TilingOptimizationLevel.{}",),
        in_cpp=("config->setTilingOptimizationLevel(TilingOptimizationLevel::k{});",),
        trtexec={"--tilingOptimizationLevel": None},
    ).field()
    avg_timing: Sequence[str] = setting_rows.AverageTimings(
        BUILDER, TARGET, ENGINE, NumberList(1, 1024), "1,8",
        "How many timings of each tactic to average. Default: 1. trtexec's default is 8.", (),
        labelled="avg timing {}", title="the timings of a tactic", tuning=True,
        in_python=("config.avg_timing_iterations = {}",),
        in_cpp=("config->setAvgTimingIterations({});",),
        trtexec={"--avgTiming": None},
    ).field()
    aux_streams: Sequence[str] = setting_rows.Number(
        BUILDER, TARGET, ENGINE, NumberList(0, 1024), "0,2", "The most auxiliary streams for an engine.", (),
        labelled="{} auxiliary streams", title="auxiliary streams", since="8.6", tuning=True,
        in_python=("config.max_aux_streams = {}",),
        in_cpp=("config->setMaxAuxStreams({});",),
        trtexec={"--maxAuxStreams": None},
    ).field()
    hardware_compatibility: Sequence[str] = setting_rows.EnumSetting(
        BUILDER, TARGET, ENGINE,
        builder.EnumMembers({"AMPERE_PLUS": "ampere+", "SAME_COMPUTE_CAPABILITY": "sameComputeCapability"}, "none"),
        "ampere+", "Build an engine that other GPUs can run: ampere+ or sameComputeCapability.", (),
        labelled="hardware compatibility {}", title="that hardware compatibility", since="8.6",
        offered=lambda offers: offers.product == "tensorrt",
        first_releases={"AMPERE_PLUS": (8, 6), "SAME_COMPUTE_CAPABILITY": (10, 9)},
        in_python=("config.hardware_compatibility_level = trt.HardwareCompatibilityLevel.{}",),
        in_cpp=("config->setHardwareCompatibilityLevel(HardwareCompatibilityLevel::k{});",),
        trtexec={"--hardwareCompatibilityLevel": None},
    ).field()
    profiling_verbosity: Sequence[str] = setting_rows.EnumSetting(
        BUILDER, TARGET, ENGINE,
        builder.EnumMembers({"NONE": "none", "DETAILED": "detailed"}, usual="layer_names_only"),
        "none|detailed", "How much the engine records of its layers.", (),
        labelled="profiling verbosity {}", title="profiling verbosity", since="8.2",
        offered=lambda offers: offers.product.makes_engines and offers.trtexec_release >= (8, 2),
        in_python=("config.profiling_verbosity = trt.ProfilingVerbosity.{}",),
        in_cpp=("config->setProfilingVerbosity(ProfilingVerbosity::k{});",),
        trtexec={"--profilingVerbosity": None},
    ).field()
    threads: Sequence[str] = setting_rows.Number(
        BUILDER, TARGET, ENGINE, NumberList(1, 1024), "1,8", "Numbers of builder threads to try.", (),
        labelled="{} threads", title="a setting for the builder's threads", since="8.4", tuning=True,
        in_python=("builder.max_threads = {}",),
        in_cpp=("builder->setMaxThreads({});",),
    ).field()
    timing_cache: Sequence[str] = setting_rows.WarmCache(
        BUILDER, TARGET, ENGINE, builder.TimingCaches(), "cold,warm|shared|FILE",
        "Timing caches to try: none, each model's own, one for all models, or your file. Default: cold.", (),
        name="warm_cache", labelled="a warm timing cache", label_of_default="a cold timing cache",
        tuning=True, offered=lambda offers: offers.timing_cache,
        in_python=(
            'saved = open("timing.cache", "rb").read() if os.path.exists("timing.cache") else b""',
            "cache = config.create_timing_cache(saved)",
            "config.set_timing_cache(cache, False)  # after the build, save cache.serialize() to timing.cache",
        ),
        in_cpp=(
            "ITimingCache* cache = config->createTimingCache(saved.data(), saved.size());",
            "config->setTimingCache(*cache, false);  // after the build, save cache->serialize()",
        ),
        trtexec={"--timingCacheFile": "warm"},
    ).field()
    # It is the same for all cases, so their labels leave it out.
    workspace: str | None = setting_rows.Workspace(
        BUILDER, TARGET, ENGINE, builder.WorkspaceSize(), "SIZE",
        "The workspace limit, or `native` for each release's own. Default: 4GiB.",
        labelled="", offered=lambda offers: offers.product.makes_engines,
        in_python=(
            'if hasattr(config, "set_memory_pool_limit"):',
            "    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, {})",
            "else:",
            "    config.max_workspace_size = {}",
        ),
        in_cpp=("config->setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, {}ULL);",),
        trtexec={"--workspace": None, "--memPoolSize": None},
    ).field()
    compute_capability: str | None = setting_rows.ComputeCapability(
        BUILDER, TARGET, ENGINE, builder.GpuGeneration(), "7.5", "The GPU generation to build for (RTX only).",
        labelled="SM{}", offered=lambda offers: offers.product == "rtx",
        in_python=(
            "config.num_compute_capabilities = 1",
            "config.set_compute_capability(trt.ComputeCapability.SM{}, 0)",
        ),
        in_cpp=("config->setNbComputeCapabilities(1);", "config->setComputeCapability(ComputeCapability::kSM{}, 0);"),
        trtexec={"--computeCapabilities": None},
    ).field()
    convert: bool | None = Option(
        PRECISION, MODEL, ENGINE, OnOrOff(), "",
        "Make an FP16 copy of the model for a release that has no FP16 flag, such as 11 or RTX."
    ).field()
    try_remedies: bool | None = Option(
        COMMON, RUN, COMMAND, OnOrOff(), "", "Look for settings that cure what fails or gets worse."
    ).field()

    margin: str | None = Option(
        JUDGING, TARGET, VERDICT, judging.Margins(), "25%",
        "How much worse the new release may be: 25% for build and total time, or by metric, as in size=50%.",
        name="margins",
    ).field()
    gate: str | None = Option(
        JUDGING, TARGET, VERDICT, judging.MetricNames(), "build,size",
        f"The metrics that count toward the verdict, of: {_METRIC_KEYS}.", name="gates"
    ).field()
    strict: bool | None = Option(
        JUDGING, TARGET, VERDICT, OnOrOff(), "", "Give no GO if a model fails on both releases."
    ).field()
    rounds: int | None = Option(
        DURATION, TARGET, ROUNDS, _NUMBER_OF_ROUNDS, "N", "Take exactly N rounds. A verdict needs 3 or more.",
    ).field()
    max_rounds: int | None = Option(
        DURATION, TARGET, ROUNDS, _NUMBER_OF_ROUNDS, "N", "Give up on an undecided case after N rounds. Default: 20.",
    ).field()
    budget: str | None = Option(
        DURATION, RUN, COMMAND, Duration(), "2h",
        "End after this long, with the best verdict so far.", name="budget_seconds"
    ).field()
    fail_fast: bool | None = Option(
        DURATION, RUN, COMMAND, OnOrOff(), "", "Stop at the first confirmed NO-GO, and explain it."
    ).field()
    reuse: str | None = Option(
        DURATION, RUN, COMMAND, AbsolutePath(), "RUN",
        "Copy the finished cases of this earlier run, and measure only what is new."
    ).field()
    sample_timeout: str | None = Option(
        DURATION, TARGET, LIMITS, Duration(), "1h",
        "End a single build after this long. Default: 1h.", name="timeout_seconds"
    ).field()

    batch: Sequence[str] = Setting(
        INFERENCE, MODEL, ENGINE, NumberList(1, 1 << 20), "1,2,4,8", "Batch sizes to try.", (),
        labelled="batch {}",
    ).field()
    cuda_graph: bool | None = Option(
        INFERENCE, TARGET, SAMPLES, OnOrOff(), "",
        "Also judge latency in a CUDA graph. Default: only if the CPU's launches take most of the latency.",
        trtexec={"--useCudaGraph": True, "--rtxCudaGraphStrategy=wholeGraph": True, "--noCudaGraph": False},
    ).field()
    streams: int | None = Option(
        INFERENCE, MODEL, SAMPLES, WholeNumber(1, 64), "N",
        "Also run N contexts at once, and judge their throughput, p99 latency and outputs.",
    ).field()
    soak: int | None = Option(
        INFERENCE, TARGET, SAMPLES, WholeNumber(), "N", "Also run N inferences in a row, to see if latency drifts.",
        trtexec={"--iterations": None},
    ).field()
    idle: str | None = Option(
        INFERENCE, TARGET, SAMPLES, Pause(), "20ms", "The pause between the inferences of --soak.",
        name="idle_seconds", trtexec={"--idleTime": None},
    ).field()
    inputs: Sequence[str] | None = Option(
        INFERENCE, MODEL, SAMPLES, models.InputFiles(), "[NAME:]FILE",
        "Input values: .npz, .npy, .bin, .json, .pb, a folder or a glob. Repeatable. Default: generated.", (),
        trtexec={"--loadInputs": None},
    ).field()
    score: str | None = Option(
        INFERENCE, MODEL, SAMPLES, models.ScoreName(), "top1|FILE.py:NAME",
        "Also judge accuracy: top1 against the array `labels` of --inputs, or by your own function.",
    ).field()
    output: Sequence[str] = Option(
        INFERENCE, TARGET, VERDICT, judging.OutputRules(), "NAME=MEASURE",
        "How an output is judged: elements, rows, cosine, top1 or ignore, as in 'embed*=cosine:0.999'.", (),
        name="outputs", plural="outputs",
    ).field()
    tolerance: str | None = Option(
        INFERENCE, TARGET, VERDICT, Share(), "1%", "The error allowed in outputs. Default: 1% in FP32, 5% in FP16."
    ).field()

    run_in: str | None = Option(
        WHERE, RUN, RUNTIME, placement.RuntimeName(), "|".join(placement.RUNTIME_NAMES),
        "Where targets run. With venv, a version such as 8.5 means its wheel.", name="runtime",
    ).field()
    gpu: str | None = Option(
        WHERE, RUN, PLACE, Text(), "ID,…|all|none", "GPUs or MIG slices, by index or UUID. Default: the first.",
        trtexec={"--device": None},
    ).field()
    registry: str | None = Option(
        WHERE, RUN, RUNTIME, Text(), "HOST[/PATH]", "A mirror to use in place of nvcr.io."
    ).field()
    base_image: str | None = Option(
        WHERE, RUN, RUNTIME, Text(), "IMAGE", "The base for wheel targets in Docker. Default: python:3.12-slim."
    ).field()
    docker_runtime: str | None = Option(
        WHERE, RUN, RUNTIME, Text(), "NAME", "Docker's runtime, such as nvidia on Jetson."
    ).field()
    memory_limit: str | None = Option(
        WHERE, RUN, LIMITS, placement.MemoryLimit(), "SIZE", "End a build that takes more host memory than this."
    ).field()
    host: Sequence[str] = Option(
        WHERE, RUN, PLACE, placement.Hosts(), "HOST",
        "Measure on this Docker context or ssh://user@host. Repeatable.", (),
        name="hosts", plural="hosts",
    ).field()
    shard: str | None = Option(
        WHERE, RUN, PLACE, placement.ShardNumber(), "I/N", "Split the models into N parts, and measure part I."
    ).field()
    slurm: str | None = Option(
        WHERE, RUN, PLACE, placement.SlurmParameters(), "KEY=VALUE,…",
        "Run as a Slurm job array with these options: partition=gpu,gres=gpu:1.", name="scheduler"
    ).field()

    junit: str | None = Option(
        OUTPUT, RUN, COMMAND, AbsolutePath(), "FILE", "Also write JUnit XML."
    ).field()
    keep_engines: bool | None = Option(
        OUTPUT, RUN, COMMAND, OnOrOff(), "", "Keep the best engine of each case and target, in the run folder."
    ).field()
# fmt: on


def _row(field: Field[object]) -> Option:
    """The option that a field of `Options` defines, with its key and name filled in."""
    option: Option = field.metadata["option"]
    return replace(option, key=field.name, name=option.name or field.name)


OPTIONS = {field.name: _row(field) for field in fields(Options)}
"""The definition of every option, by its key, such as `opt_level`."""
OPTIONS_BY_NAME = {option.name: option for option in OPTIONS.values()}
"""The definition of every option, by the name of the field that stores its value, such as `level`."""
SHAPE_OPTIONS = [
    key for key, option in OPTIONS.items() if isinstance(option.value_type, models.InputShapes | models.Dimensions)
]
"""The keys of the options that give shapes."""


def select_options(*wanted: str | Affects, without: Sequence[str] = ()) -> list[Option]:
    """Picks options from the table, in its order.

    With no `wanted`, it picks all but those in `without`. Each of `wanted` is the key of an option, a group of the
    help, or a member of `Affects`.
    """
    names = [name for name in (*wanted, *without) if isinstance(name, str)]
    for name in names:
        if name not in OPTIONS and name not in GROUPS:
            raise KeyError(f"the table has no option or group {name}")

    def is_wanted(option: Option) -> bool:
        if not wanted or option.key in wanted or option.group in wanted:
            return True
        return any(isinstance(affects, Affects) and option.affects in affects for affects in wanted)

    return [option for option in OPTIONS.values() if is_wanted(option) and option.key not in without]
