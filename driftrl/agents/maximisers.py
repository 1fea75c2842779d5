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


def polynomial(powers: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of sum_j powers_j a^j over [low, high], for degrees up to 8.

    A scan of 33 points finds the three highest peaks, and Newton's method climbs each.
    """
    grid = torch.linspace(0, 1, 33, dtype=powers.dtype, device=powers.device)
    starts, cell = torch.minimum(low + (high - low) * grid, high), (high - low) / 32
    heights = _horner(powers, starts)
    padded = torch.nn.functional.pad(heights, (1, 1), value=-1e30)
    peaks = (heights >= padded[:, :-2]) & (heights >= padded[:, 2:])
    a = starts.gather(1, heights.masked_fill(~peaks, -1e30).topk(3, dim=1).indices)
    left, right = torch.maximum(a - cell, low), torch.minimum(a + cell, high)
    order = torch.arange(1, powers.shape[1], dtype=powers.dtype, device=powers.device)
    slope = powers[:, 1:] * order
    bend = slope[:, 1:] * order[:-1]
    climbed = a
    for _ in range(4):
        step = _horner(slope, climbed) / (-_horner(bend, climbed)).clamp_min(1e-30)
        climbed = _clip(climbed + step, left, right)
    a = torch.cat([climbed, a], dim=1)
    return a.gather(1, _horner(powers, a).argmax(1, keepdim=True))


def _horner(powers: Tensor, a: Tensor) -> Tensor:
    *lower, result = powers[:, :, None].unbind(1)
    for coefficient in reversed(lower):
        result = torch.addcmul(coefficient, result, a)
    return result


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
