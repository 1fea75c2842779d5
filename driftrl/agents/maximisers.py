"""Global maximisers of polynomials over a box, one problem to a row.

They use only operations that TorchScript and ONNX can record.
"""

import torch
from torch import Tensor


def _clip(a: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return torch.minimum(torch.maximum(a, low), high)


def parabola(linear: Tensor, square: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of linear a + square a^2 over [low, high]."""
    concave = square < -1e-30
    vertex = _clip(-linear / (2 * torch.where(concave, square, -1.0)), low, high)
    better_end = torch.where(linear + square * (low + high) > 0, high, low)
    return torch.where(concave, vertex, better_end)


def quartic(c1: Tensor, c2: Tensor, c3: Tensor, c4: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of c1 a + c2 a^2 + c3 a^3 + c4 a^4 over [low, high]; all are (n, 1).

    The inflection points cut the interval into three pieces on which the slope is monotone.
    Bisection finds the best point of each, to 1e-9, and the ends compete with those.
    """
    discriminant = (9 * c3 * c3 - 24 * c4 * c2).clamp_min(0.0).sqrt()
    pivot = -(3 * c3 + torch.where(c3 < 0, -discriminant, discriminant))
    roots = [
        _clip(top / torch.where(bottom.abs() > 1e-30, bottom, 1e-30), low, high)
        for top, bottom in ((pivot, 12 * c4), (2 * c2, pivot))
    ]
    cuts = torch.cat([low, torch.minimum(*roots), torch.maximum(*roots), high], dim=1)
    a, reach = (cuts[:, 1:] + cuts[:, :-1]) / 2, (cuts[:, 1:] - cuts[:, :-1]) / 4
    d2, d3, d4 = 2 * c2, 3 * c3, 4 * c4
    for halving in range(30):
        slope = torch.addcmul(c1, a, torch.addcmul(d2, a, torch.addcmul(d3, a, d4)))
        a = torch.addcmul(a, slope.sign(), reach, value=0.5**halving)
    a = torch.cat([low, high, a], dim=1)
    return a.gather(1, (a * (c1 + a * (c2 + a * (c3 + a * c4)))).argmax(1, keepdim=True))


def plane_quadratic(h: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of h . (a, b, a^2, b^2, ab) over a rectangle: on an edge, or the stationary point."""
    ha, hb, haa, hbb, hab = h[:, :1], h[:, 1:2], h[:, 2:3], h[:, 3:4], h[:, 4:]
    a_ends = torch.cat([low[:, :1], high[:, :1]], dim=1)
    b_ends = torch.cat([low[:, 1:], high[:, 1:]], dim=1)
    determinant = 4 * haa * hbb - hab * hab
    determinant = torch.where(determinant.abs() > 1e-30, determinant, 1.0)
    a_free = _clip((hab * hb - 2 * hbb * ha) / determinant, low[:, :1], high[:, :1])
    b_free = _clip((hab * ha - 2 * haa * hb) / determinant, low[:, 1:], high[:, 1:])
    a_edge = parabola(ha + hab * b_ends, haa, low[:, :1], high[:, :1])
    b_edge = parabola(hb + hab * a_ends, hbb, low[:, 1:], high[:, 1:])
    a, b = torch.cat([a_ends, a_edge, a_free], dim=1), torch.cat([b_edge, b_ends, b_free], dim=1)
    pick = (a * (ha + haa * a + hab * b) + b * (hb + hbb * b)).argmax(1, keepdim=True)
    return torch.cat([a.gather(1, pick), b.gather(1, pick)], dim=1)


def concave(linear: Tensor, form: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of linear . a + a' form a over a box, for one negative semidefinite form (m, m).

    Accelerated projected ascent with restarts, until no action moves by 1e-10. A recorded graph
    cannot stop early, and takes 150 steps.
    """
    recording = torch.jit.is_tracing() or torch.compiler.is_compiling()  # type: ignore[attr-defined,no-untyped-call]
    step = 0.5 / (form.abs().sum(1) + 1e-12)  # diag(1 / step) bounds the curvature
    push = linear * step
    carry = torch.eye(form.shape[0], dtype=form.dtype, device=form.device) + 2 * form * step
    a = ahead = _clip(push, low, high)
    age = torch.zeros_like(a[:, :1])
    for count in range(150 if recording else 5000):
        new = _clip(torch.addmm(push, ahead, carry), low, high)
        move = new - a
        if not recording and count % 5 == 0 and not (move.abs() > 1e-10).any():
            return new
        age = (age + 1) * (((new - ahead) * move / step).sum(1, keepdim=True) >= 0)
        a, ahead = new, new + age / (age + 3) * move
    return a
