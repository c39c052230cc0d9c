"""Reruns the PyTorch op that op.json describes, on its recorded inputs and with their strides.

Exits 1 if the result is wrong where op.json says that it was.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

HERE = Path(__file__).parent
OP = json.loads((HERE / "op.json").read_text())
INPUTS = {operand["name"]: operand for operand in OP["inputs"]}
OUTPUTS = {operand["name"]: operand for operand in OP["outputs"]}


def parts_of(name: str) -> dict:
    """Of a sparse, quantized or packed input: "self.values()" is the part "values" of "self"."""
    named = ((*full.rpartition(".")[::2], operand) for full, operand in INPUTS.items())
    return {part[:-2]: make_input(operand) for whole, part, operand in named if whole == name}


def make_sparse(operand: dict, parts: dict) -> torch.Tensor:
    values, shape = parts.pop("values"), operand["shape"]
    if "indices" in parts:
        return torch.sparse_coo_tensor(parts["indices"], values, shape)
    starts, indices = parts.values()
    layout = getattr(torch, operand["layout"])
    return torch.sparse_compressed_tensor(starts, indices, values, shape, layout=layout)


def make_quantized(parts: dict) -> torch.Tensor:
    integers, scale, zero, *axis = parts.values()
    if axis:
        return torch._make_per_channel_quantized_tensor(integers, scale, zero, int(axis[0]))
    return torch._make_per_tensor_quantized_tensor(integers, float(scale), int(zero))


def make_packed(parts: dict) -> Any:
    if parts["is_qnnpack"]:
        torch.backends.quantized.engine = "qnnpack"
    weight, bias, ops = parts["weight"], parts.get("bias"), torch.ops.quantized
    if "groups" not in parts:
        return (ops.linear_prepack if weight.is_quantized else ops.linear_prepack_fp16)(
            weight, bias
        )
    geometry = [parts[key].tolist() for key in ("stride", "padding", "dilation")]
    pack = ops.conv2d_prepack if weight.dim() == 4 else ops.conv3d_prepack
    return pack(weight, bias, *geometry, int(parts["groups"]))


def make_input(operand: dict) -> torch.Tensor:
    parts = parts_of(operand["name"])
    if "values" in parts:
        return make_sparse(operand, parts)
    if "int_repr" in parts:
        return make_quantized(parts)
    return make_tensor(operand, offset=int(parts.get("storage_offset", 0)))


def make_tensor(operand: dict, with_values: bool = True, offset: int = 0) -> torch.Tensor:
    shape, dtype = operand["shape"], getattr(torch, operand["dtype"])
    strides = operand["strides"] or torch.empty(shape, device="meta").stride()
    size = offset + 1 + sum(max(length - 1, 0) * strides[dim] for dim, length in enumerate(shape))
    memory = torch.zeros(size, dtype=dtype)
    if with_values and operand["file"]:
        values = torch.from_numpy(np.load(HERE / operand["file"])).to(dtype)
        memory[torch.arange(size).as_strided(shape, strides, offset).flatten()] = values.flatten()
    return memory.to(operand["device"] or "cpu").as_strided(shape, strides, offset)


def make_scalar(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [make_scalar(name, item) for item in value]
    if isinstance(value, dict):
        return complex(float(value["re"]), float(value["im"]))
    if isinstance(value, str) and name.endswith(("dtype", "layout", "memory_format")):
        return getattr(torch, value.lower(), None) or getattr(torch, value + "_format")
    return float(value) if value in ("nan", "inf", "-inf") else value


def make_argument(argument: Any, unused: set) -> Any:
    """Raises KeyError if the argument cannot be one of this call's."""
    name, kind = argument.name, str(argument.type)
    items = {
        int(n[len(name) + 1 : -1]): n
        for n in {**OUTPUTS, **INPUTS}
        if n.startswith(name + "[") and n.endswith("]")
    }
    unused -= {name, *items.values()}
    if f"{name}.weight()" in INPUTS:
        return make_packed(parts_of(name))
    if name in OP["attrs"]:
        return make_scalar(name, OP["attrs"][name])
    if "Tensor" not in kind:
        raise KeyError(name)
    if "List" in kind:
        names = [items.get(i) for i in range(max(items, default=-1) + 1)]
        return [n and make_tensor(INPUTS.get(n) or OUTPUTS[n], n in INPUTS) for n in names]
    if name in INPUTS:
        return make_input(INPUTS[name])
    if "Optional" in kind:
        return None
    # It is overwritten, or gives only a shape.
    return make_tensor(
        OUTPUTS[name] if argument.kwarg_only else OUTPUTS.get(name, OP["outputs"][0]), False
    )


def rerun() -> dict:
    """The results and arguments by name, from the overload that takes all that was recorded."""
    namespace, name = OP["name"].split("::")
    packet = getattr(getattr(torch.ops, namespace), name)
    fitting = []
    for overload in (getattr(packet, each) for each in packet.overloads()):
        unused = {name for name in (*INPUTS, *OP["attrs"]) if not name.endswith("()")}
        try:
            arguments = {a.name: make_argument(a, unused) for a in overload._schema.arguments}
        except KeyError:
            continue
        if not unused:
            fitting.append(
                (len(OUTPUTS.keys() & arguments.keys()), -len(arguments), overload, arguments)
            )
    failure: BaseException = SystemExit(f"no overload of {OP['name']} fits in this PyTorch")
    for *_, overload, arguments in sorted(fitting, key=lambda fit: fit[:2], reverse=True):
        named = {a.name: arguments[a.name] for a in overload._schema.arguments if a.kwarg_only}
        try:
            returned = overload(*(v for n, v in arguments.items() if n not in named), **named)
        except (RuntimeError, TypeError) as error:
            failure = error
            continue
        returns = overload._schema.returns
        if len(returns) == 1:
            return {returns[0].name or "result": returned, **arguments}
        return {**{r.name or f"result{i}": returned[i] for i, r in enumerate(returns)}, **arguments}
    raise failure


def find_result(results: dict, name: str) -> Any:
    whole, _, part = name.partition(".")
    base, _, index = whole.rstrip("]").partition("[")
    tensor = results.get(base)
    if index and tensor is not None:
        tensor = tensor[int(index)] if int(index) < len(tensor) else None
    if not part or tensor is None:
        return tensor
    method = ("_" if tensor.is_sparse else "") + part[:-2]
    value = getattr(tensor, method)()
    return torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)


def scalars(results: dict, name: str) -> np.ndarray:
    tensor = find_result(results, name).cpu().resolve_conj()
    return (
        (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten().numpy()
    )


def form_of(results: dict, name: str) -> tuple | None:
    """The dtype and the shape, or None for a result that is missing."""
    tensor = find_result(results, name)
    if tensor is not None and tensor.is_quantized:
        tensor = tensor.int_repr()
    return None if tensor is None else (str(tensor.dtype).split(".")[-1], list(tensor.shape))


def recorded_form(name: str) -> tuple | None:
    return (OUTPUTS[name]["dtype"], OUTPUTS[name]["shape"]) if name in OUTPUTS else None


def main() -> int:
    print(f"{OP['name']} on PyTorch {torch.__version__}")
    results = rerun()
    check = OP["check"]
    if check["verdict"] == "fail" and check["compared"] == 0:
        wrong = form_of(results, check["element"]) == recorded_form(check["element"])
        print(f"in the job, {check['detail']}")
        print("WRONG" if wrong else "here it has another form")
        return int(wrong)
    all_same = True
    for name, output in OUTPUTS.items():
        if output["file"]:
            recorded = scalars({"": make_tensor(output)}, "")
            same = np.array_equal(scalars(results, name), recorded, equal_nan=True)
            all_same = all_same and same
            print(f"{name}: {'the same as' if same else 'differs from'} {output['file']}")
    if check["verdict"] != "fail":
        return 0
    if check["element"].startswith("("):  # a residual, which is no element of an output
        print(f"in the job, {check['detail']}")
        print("WRONG" if all_same else "here it has other results")
        return int(all_same)
    got = scalars(results, OP["outputs"][check["output"]]["name"])[check["scalar"]]
    right, bound = float(check["expected"]), float(check["bound"])
    good = np.isclose(got, right, rtol=0, atol=bound, equal_nan=True)
    print(
        f"{check['element']} is {got:.9g}; in float64 it is {right:.9g}, plus or minus {bound:.3g}"
    )
    print("RIGHT" if good else "WRONG")
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
