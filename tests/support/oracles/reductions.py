import numpy as np

from .tools import aten, gradient, integers, sigmoid, softmax, uniform, values


def reductions():
    x = values(3, 4, 5)
    for name in ("sum", "nansum", "mean", "prod", "amax", "amin"):
        function = getattr(np, name)
        yield from aten(name, function(x, (0, 2)), self=x, dim=[0, -1], keepdim=False)
        yield from aten(name, function(x), self=x)
    yield from aten("sum", np.zeros(3), self=values(3, 0), dim=[1])
    yield from aten("sum", (x > 0).sum(), self=x > 0)
    yield from aten("mean", (x + 1j * x[::-1]).mean(1), self=x + 1j * x[::-1], dim=[1])
    yield from aten("nansum", 3.0, self=np.array([1, np.nan, 2]))
    yield from aten("trace", np.trace(x[0]), self=x[0])
    yield from aten("aminmax", {"min": x.min(1), "max": x.max(1)}, self=x, dim=1)
    ties = np.array([[1, 3, 3, 0, 0], [2, np.nan, 9, np.nan, -9]])
    for name in ("max", "min"):
        extreme, place = getattr(np, name)(ties, 1), getattr(np, f"arg{name}")(ties, 1)
        yield from aten(name, {"values": extreme, "indices": place}, self=ties, dim=1)
        yield from aten(f"arg{name}", place, self=ties, dim=1)
        yield from aten(f"arg{name}", getattr(np, f"arg{name}")(x), self=x, dim=None)
    for name in ("all", "any", "count_nonzero"):
        yield from aten(name, getattr(np, name)(x > 0, 0), self=x > 0, dim=0)
    for name in ("var", "std"):
        function = getattr(np, name)
        yield from aten(name, function(x, 1, ddof=2), self=x, dim=[1], correction=2)
        yield from aten(f"{name}_mean", (function(x), x.mean()), self=x, unbiased=False)
    for order in (0, 1, 2, 3.5, -1, np.inf, -np.inf):
        length = np.linalg.norm(x, order, 2)
        yield from aten("linalg_vector_norm", length, self=x, ord=order, dim=[2])
    yield from aten("norm", np.linalg.norm(x * 1j + 1), self=x * 1j + 1, p=2)
    yield from aten("cumsum", x.cumsum(1), self=x, dim=1)
    yield from aten("cumprod", x.cumprod(0), self=x, dim=0)
    yield from aten("logsumexp", np.log(np.exp(x).sum(1)), self=x, dim=[1])


def softmaxes():
    x, up = values(3, 4, 2), values(3, 4, 2)
    functions = {
        "_softmax": lambda x: softmax(x, 1),
        "_log_softmax": lambda x: np.log(softmax(x, 1)),
    }
    for name, function in functions.items():
        yield from aten(name, function(x), self=x, dim=1, half_to_float=False)
        slope = gradient(function, x, up)
        yield from aten(f"{name}_backward_data", slope, grad_output=up, output=function(x), dim=1)
    masked = np.array([[0, -np.inf, 0], [-np.inf] * 3])
    yield from aten("_safe_softmax", np.array([[0.5, 0, 0.5], [0, 0, 0]]), self=masked, dim=1)


def cross_entropy(p, y):
    return -y * np.log(p) - (1 - y) * np.log(1 - p)


def losses():
    x, y, weight = uniform(0.1, 0.9, 3, 4), uniform(0.1, 0.9, 3, 4), uniform(1, 2, 4)

    def huber(x):
        return np.where(abs(x - y) < 0.25, (x - y) ** 2 / 2, 0.25 * (abs(x - y) - 0.125))

    kinds = [
        ("mse_loss", lambda x: (x - y) ** 2, {}),
        ("huber_loss", huber, {"delta": 0.25}),
        ("smooth_l1_loss", lambda x: 4 * huber(x), {"beta": 0.25}),
        ("soft_margin_loss", lambda x: np.log1p(np.exp(-x * y)), {}),
        ("binary_cross_entropy", lambda x: weight * cross_entropy(x, y), {"weight": weight}),
    ]
    for reduction, reduce in enumerate((np.array, np.mean, np.sum)):
        up = values(*reduce(x).shape)
        given = {"self": x, "target": y, "reduction": reduction}
        for name, function, attrs in kinds:
            slope = gradient(lambda x, f=function, r=reduce: r(f(x)), x, up)
            yield from aten(name, reduce(function(x)), **given, **attrs)
            yield from aten(f"{name}_backward", slope, grad_output=up, **given, **attrs)
        loss = reduce(-weight * y * np.log(sigmoid(x)) - (1 - y) * np.log(sigmoid(-x)))
        yield from aten("binary_cross_entropy_with_logits", loss, **given, pos_weight=weight)
        yield from likelihoods("nll_loss", (6,), reduction)
        yield from likelihoods("nll_loss2d", (2, 3, 2), reduction)


def likelihoods(name, shape, reduction):
    x, target, weight = values(shape[0], 4, *shape[1:]), integers(0, 4, *shape), uniform(1, 2, 4)
    target.flat[:2] = 2, 1
    shares = weight[target] * (target != 2)

    def loss(x):
        each = -np.take_along_axis(x, np.expand_dims(target, 1), 1).squeeze(1) * shares
        return (each, each.sum() / shares.sum(), each.sum())[reduction]

    up = values(*np.shape(loss(x)))
    given = {"target": target, "weight": weight, "reduction": reduction, "ignore_index": 2}
    total = {"total_weight": shares.sum()}
    yield from aten(
        f"{name}_forward", {"output": loss(x)} | (total if reduction else {}), self=x, **given
    )
    yield from aten(f"{name}_backward", gradient(loss, x, up), grad_output=up, **given, **total)


FAMILIES = [reductions, softmaxes, losses]
