"""Saves two small models in the folder that is named, and runs them through Paddle Inference on
oneDNN, with shapes that change. Prints the MD5 of all that it predicts."""

import hashlib
import sys

import numpy as np
import paddle
from paddle import inference, nn, static
from paddle.pir_utils import OldIrGuard


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 8, 3, padding=1), nn.BatchNorm2D(8), nn.ReLU())
        self.left = nn.Conv2D(8, 8, 3, padding=1)
        self.right = nn.Sequential(nn.Conv2D(8, 4, 1), nn.Hardswish())
        self.pool = nn.MaxPool2D(2)
        self.head = nn.Sequential(nn.Linear(12, 16), nn.GELU(), nn.LayerNorm(16), nn.Softmax())

    def forward(self, images):
        x = self.stem(images)
        x = paddle.concat([nn.functional.relu(self.left(x) + x), self.right(x)], axis=1)
        return self.head(self.pool(x).mean(axis=[2, 3]))


def fake_quantized(x, largest):
    """What quantization-aware training leaves in a graph, and the int8 passes look for."""
    block = static.default_main_program().global_block()
    scale, zero = (static.create_global_var([1], value, "float32", True) for value in (largest, 0))
    for kind in "quantize_linear", "dequantize_linear":
        y = block.create_var(dtype="float32", shape=x.shape)
        inputs = {"X": x, "Scale": scale, "ZeroPoint": zero}
        attrs = {"quant_axis": -1, "bit_length": 8}
        block.append_op(type=kind, inputs=inputs, outputs={"Y": y}, attrs=attrs)
        x = y
    return x


def save_quantized(path):
    def convolution(x, channels, size, activation="relu"):
        return fake_quantized(static.nn.conv2d(x, channels, size, act=activation), 12.0)

    paddle.enable_static()
    with OldIrGuard(), static.program_guard(static.Program(), static.Program()):
        images = static.data("images", [None, 3, None, None])
        x = convolution(fake_quantized(images, 4.0), 8, 3)
        x = paddle.concat([convolution(x, 4, 1), convolution(x, 4, 1)], axis=1)
        x = static.nn.conv2d(fake_quantized(x, 12.0), 2, 1)
        executor = static.Executor(paddle.CPUPlace())
        executor.run(static.default_startup_program())
        static.save_inference_model(path, [images], [x], executor)


def predict(path, precision):
    graph = "pdmodel" if precision == "int8" else "json"
    config = inference.Config(f"{path}.{graph}", f"{path}.pdiparams")
    config.disable_glog_info()
    config.enable_onednn()
    if precision == "bfloat16":
        config.enable_onednn_bfloat16()  # Paddle ignores it on a CPU without AVX-512
    elif precision == "int8":
        config.enable_new_ir(False)
        config.enable_new_executor(False)
        config.enable_onednn_int8()
    predictor = inference.create_predictor(config)
    random = np.random.default_rng(0)
    for shape in (2, 3, 8, 8), (1, 3, 12, 10), (2, 3, 8, 8):
        images = predictor.get_input_handle(predictor.get_input_names()[0])
        images.copy_from_cpu(random.standard_normal(shape, np.float32))
        predictor.run()
        yield predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu().tobytes()


paddle.seed(0)
model = Model()
model.eval()
plain, quantized = f"{sys.argv[1]}/plain", f"{sys.argv[1]}/quantized"
paddle.jit.save(model, plain, [static.InputSpec([None, 3, None, None])])
predictions = [*predict(plain, "float32"), *predict(plain, "bfloat16")]
save_quantized(quantized)
predictions += predict(quantized, "int8")
print(hashlib.md5(b"".join(predictions)).hexdigest())
