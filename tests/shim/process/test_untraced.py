"""A framework that no layer traces runs unharmed, and leaves a notice."""

import sys

from harness import query, record, script


def test_onnx_runtime_gets_an_unattached_notice(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import numpy, onnx.parser, onnxruntime
        model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
            square (float[2] x) => (float[2] y) { y = Mul(x, x) }''')
        session = onnxruntime.InferenceSession(model.SerializeToString())
        print(session.run(None, {"x": numpy.float32([2, 3])})[0])
        """,
    )
    result = record(tmp_path / "run.db", sys.executable, job)
    assert result.stdout == "[4. 9.]\n"
    [(kind, message)] = query(tmp_path / "run.db", "SELECT kind, message FROM notices")
    assert kind == "unattached"
    assert "ONNX Runtime" in message
    assert message in result.stderr


def test_jax_gets_an_unattached_notice(tmp_path):
    record(tmp_path / "run.db", sys.executable, "-c", "import jaxlib.xla_client")
    sql = "SELECT kind FROM notices WHERE message LIKE 'JAX was loaded%'"
    assert query(tmp_path / "run.db", sql) == [("unattached",)]
