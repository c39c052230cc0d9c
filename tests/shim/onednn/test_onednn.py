"""The oneDNN layer, on Debian's shared 2.x, conda-forge's shared 3.x and PyTorch's static 3.x."""

import json
import re
from collections import Counter

import pytest
from harness import BUILD, SOURCE, TORCH2, TRAIN, column, diff, query, record, run, script

PREFIX_3 = TORCH2.parents[1]
LIBRARIES = ["/usr/lib/x86_64-linux-gnu/libdnnl.so.2", PREFIX_3 / "lib/libdnnl.so.3"]
ONE_THREAD = {"OMP_NUM_THREADS": 1}
VERBOSE = {"ONEDNN_VERBOSE": 1, **ONE_THREAD}

INFERENCE = {"prop_kind": "forward_inference"}
LOG_SIGMOID = {"algorithm": "eltwise_soft_relu", "alpha": -1, "beta": 0}
DESCRIPTIONS = {
    "reorder": ("reorder", {}),
    "refused": ("reorder", {}),
    "convolution": (
        "convolution",
        INFERENCE
        | {"algorithm": "convolution_direct", "fpmath_mode": "bf16"}
        | {"strides": [2, 1], "dilations": [0, 1], "padding_l": [1, 0], "padding_r": [1, 2]}
        | {
            "post_ops": [
                {"kind": "sum", "scale": 0.5, "zero_point": 0},
                {"kind": "eltwise", "algorithm": "eltwise_elu", "alpha": 0.25, "beta": 0},
                {"kind": "binary", "algorithm": "binary_mul"},
            ]
        },
    ),
    "matmul": ("matmul", {"weights_scales_mask": 2}),
    "batch training": (
        "batch_normalization",
        {"prop_kind": "forward_training", "epsilon": 0.125, "flags": ["use_scale", "use_shift"]},
    ),
    "batch inference": (
        "batch_normalization",
        INFERENCE | {"epsilon": 0.125, "flags": ["use_global_stats", "use_scale", "use_shift"]},
    ),
    "layer": ("layer_normalization", INFERENCE | {"epsilon": 0.25, "flags": []}),
    "lrn": (
        "lrn",
        INFERENCE
        | {"algorithm": "lrn_across_channels", "local_size": 3, "alpha": 0.5, "beta": 0.75, "k": 2},
    ),
    "eltwise": ("eltwise", {"prop_kind": "forward_training"} | LOG_SIGMOID),
    "gradient": ("eltwise", {"prop_kind": "backward_data"} | LOG_SIGMOID),
    "softmax": ("softmax", INFERENCE | {"algorithm": "softmax_log", "axis": 1}),
    "pooling": (
        "pooling",
        INFERENCE
        | {"algorithm": "pooling_avg_exclude_padding", "kernel": [3, 2], "strides": [2, 3]}
        | {"dilations": [0, 0], "padding_l": [1, 0], "padding_r": [1, 0]},
    ),
    "resampling": ("resampling", INFERENCE | {"algorithm": "resampling_nearest"}),
    "reduction": ("reduction", {"algorithm": "reduction_norm_lp_sum", "p": 2, "epsilon": 0.5}),
    "shuffle": ("shuffle", INFERENCE | {"axis": 1, "group_size": 3}),
    "concat": ("concat", {"axis": 1}),
    "sum": ("sum", {"scales": [0.5, -3]}),
}


def printed_primitives(output):
    """The kind and implementation of each execution that ONEDNN_VERBOSE printed."""
    lines = re.findall(r"_verbose,(?:v\d,)?(?:primitive,)?exec,cpu,(\w+),([^,]*),", output)
    return [(kind.removesuffix("_v2"), impl) for kind, impl in lines]


def traced_primitives(trace):
    return query(trace, "SELECT name, impl FROM ops WHERE layer = 'onednn' ORDER BY id")


@pytest.fixture(scope="module")
def both_versions(tmp_path_factory):
    """A trace of 2.x and 3.x in one process, and each op's id beside what the job says of it."""
    folder = tmp_path_factory.mktemp("onednn")
    trace, report = folder / "run.db", folder / "expected.json"
    job = SOURCE / "tests/jobs/onednn_primitives.py"
    record(trace, TORCH2, job, report, *LIBRARIES, flags=["--hash", "md5"], env=ONE_THREAD)
    ids = column(trace, "SELECT id FROM ops ORDER BY id")
    return trace, list(zip(ids, json.loads(report.read_text()), strict=True))


def test_every_operand_has_its_name_and_the_digest_of_its_logical_values(both_versions):
    trace, ops = both_versions
    for op, (label, inputs, outputs) in ops:
        assert dict(query(trace, "SELECT name, md5 FROM inputs WHERE op_id = ?", op)) == inputs, (
            label
        )
        assert dict(query(trace, "SELECT name, md5 FROM tensors WHERE op_id = ?", op)) == outputs


def test_both_versions_describe_a_primitive_alike(both_versions):
    trace, ops = both_versions
    for op, (label, _, _) in ops:
        [(name, text)] = query(trace, "SELECT name, attrs FROM ops WHERE id = ?", op)
        attrs = json.loads(text)
        if "output_scales_mask" in attrs:  # 2.x scales the sums instead
            attrs["weights_scales_mask"] = attrs.pop("output_scales_mask")
        kind, expected = DESCRIPTIONS[label]
        assert (name, attrs) == (kind, {"fpmath_mode": "strict"} | expected), label
    assert {label for _, (label, _, _) in ops} == set(DESCRIPTIONS)


@pytest.fixture(scope="module", params=[2, 3])
def network(request, tmp_path_factory):
    """The example, linked to a shared oneDNN of each major version."""
    if request.param == 2:
        return BUILD / "examples/onednn/train"
    program = tmp_path_factory.mktemp("network") / "train"
    sources = (SOURCE / "examples/onednn").glob("*.c")
    link = [LIBRARIES[1], f"-Wl,-rpath,{PREFIX_3}/lib", "-lm"]
    run("cc", "-isystem", PREFIX_3 / "include", *sources, *link, "-o", program)
    return program


def test_a_c_program_has_the_primitives_that_onednn_prints(network, tmp_path):
    result = record(tmp_path / "run.db", network, env=VERBOSE)
    assert traced_primitives(tmp_path / "run.db") == printed_primitives(result.stdout) != []
    untraced = run(network, env=ONE_THREAD).stdout
    assert re.findall("step.*", result.stdout) == untraced.splitlines()


def test_another_preload_still_sees_every_primitive(tmp_path):
    source = script(
        tmp_path / "counter.c",
        """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        int dnnl_primitive_execute(void *primitive, void *stream, int count, void *arguments) {
            __typeof__(dnnl_primitive_execute) *next = dlsym(RTLD_NEXT, "dnnl_primitive_execute");
            puts("counted");
            return next(primitive, stream, count, arguments);
        }
        """,
    )
    run("cc", "-shared", "-fPIC", source, "-o", tmp_path / "counter.so")
    variables = {"LD_PRELOAD": tmp_path / "counter.so", **ONE_THREAD}
    result = record(tmp_path / "run.db", BUILD / "examples/onednn/train", env=variables)
    assert result.stdout.count("counted") == len(traced_primitives(tmp_path / "run.db")) > 0


def test_the_planted_fault_is_the_first_divergence(network, tmp_path):
    good, again, bad = (tmp_path / name for name in ["good.db", "again.db", "bad.db"])
    record(good, network, env=ONE_THREAD)
    record(again, network, env={"MALLOC_PERTURB_": 77, **ONE_THREAD})
    record(bad, network, "--fault", env=ONE_THREAD)
    assert diff(good, again)["verdict"] == "same"
    first = diff(good, bad)["first"]
    [faulty] = column(bad, "SELECT uid FROM ops WHERE attrs LIKE '%gelu_tanh%' ORDER BY id LIMIT 1")
    assert (first["cause"], first["b"]["uid"]) == ("arguments", faulty)


def test_pytorch_has_the_primitives_that_onednn_prints_and_reorders_keep_digests(python, tmp_path):
    trace = tmp_path / "run.db"
    result = record(trace, python, TRAIN, "resnet18", "--steps", 1, flags=["--inner"], env=VERBOSE)
    assert Counter(traced_primitives(trace)) == Counter(printed_primitives(result.stdout))
    assert column(
        trace, "SELECT count(*) FROM ops WHERE layer = 'onednn' AND parent_id IS NULL"
    ) == [0]
    reorders = query(
        trace,
        """SELECT i.md5, t.md5 FROM ops o JOIN inputs i ON i.op_id = o.id
           JOIN tensors t ON t.op_id = o.id WHERE o.name = 'reorder'""",
    )
    assert len(reorders) > 50
    assert all(source and source == destination for source, destination in reorders)


def test_post_ops_are_read_from_a_statically_linked_onednn(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        x, w = torch.randn(1, 3, 8, 8), torch.randn(4, 3, 3, 3)
        geometry = [1, 1], [1, 1], [1, 1], 1
        torch.ops.mkldnn._convolution_pointwise(x, w, None, *geometry, "leaky_relu", [0.25], "")
        """,
    )
    record(tmp_path / "run.db", TORCH2, job, env=ONE_THREAD)
    [attrs] = column(tmp_path / "run.db", "SELECT attrs FROM ops WHERE name = 'convolution'")
    assert json.loads(attrs)["post_ops"] == [
        {"kind": "eltwise", "algorithm": "eltwise_relu", "alpha": 0.25, "beta": 0}
    ]
