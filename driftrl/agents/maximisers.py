"""Global maximisers of polynomials over a box, one problem to a row.

They use only operations that torch.export, ONNX and `replay` can record.
"""

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function


def parabola(linear: Tensor, square: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of linear a + square a^2 over [low, high]."""
    concave = square < -1e-30
    vertex = torch.clamp(linear / torch.where(concave, -2.0 * square, 2.0), low, high)
    better_end = torch.where(torch.addcmul(linear, square, low + high) > 0.0, high, low)
    return torch.where(concave, vertex, better_end)


def polynomial(powers: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of sum_j powers_j a^j over [low, high], for degrees up to 8.

    A scan of 33 points finds the three highest peaks, and Newton's method climbs each.
    """
    grid = torch.linspace(0, 1, 33, dtype=powers.dtype, device=powers.device)
    starts, cell = torch.minimum(low + (high - low) * grid, high), (high - low) / 32
    columns = powers[..., None].unbind(1)
    heights = _horner(columns, starts)
    padded = torch.nn.functional.pad(heights, (1, 1), value=-1e30)
    peaks = (heights >= padded[:, :-2]) & (heights >= padded[:, 2:])
    a = starts.gather(1, heights.masked_fill(~peaks, -1e30).topk(3, dim=1).indices)
    left, right = torch.maximum(a - cell, low), torch.minimum(a + cell, high)
    order = torch.arange(1, powers.shape[1], dtype=powers.dtype, device=powers.device)
    slope = powers[:, 1:] * order
    dip = torch.nn.functional.pad(slope[:, 1:] * -order[:-1], (0, 1))  # minus the second derivative
    derivatives = torch.stack([slope, dip])[..., None].unbind(2)
    climbed = a
    for _ in range(4):
        rise, fall = _horner(derivatives, climbed).unbind()
        climbed = torch.addcdiv(climbed, rise, fall.clamp_min(1e-30)).clamp(left, right)
    a = torch.cat([climbed, a], dim=1)
    return a.gather(1, _horner(columns, a).argmax(1, keepdim=True))


def _horner(coefficients: tuple[Tensor, ...], a: Tensor) -> Tensor:
    *lower, result = coefficients
    for coefficient in reversed(lower):
        result = torch.addcmul(coefficient, result, a)
    return result


def plane_quadratic(h: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of h . (a, b, a^2, b^2, ab) over a rectangle: on an edge, or the stationary point."""
    linear, square, cross = h[:, None, :2], h[:, None, 2:4], h[:, None, 4:]
    low, high = low[:, None], high[:, None]
    ends = torch.cat([low, high], dim=1)
    along = parabola(torch.addcmul(linear, cross, ends.flip(2)), square, low, high)
    twice = square + square
    other = twice.flip(2)
    determinant = twice * other - cross * cross
    free = (cross * linear.flip(2) - other * linear) / torch.where(
        determinant.abs() > 1e-30, determinant, 1.0
    )
    first = torch.arange(2, device=h.device) == 0
    edges = torch.where(first, ends, along), torch.where(first, along, ends)
    a = torch.cat([*edges, free.clamp(low, high)], dim=1)
    heights = (a * torch.addcmul(linear, square, a).addcmul(0.5 * cross, a.flip(2))).sum(2)
    return a[torch.arange(a.shape[0], device=a.device), heights.argmax(1)]


def concave(linear: Tensor, form: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """argmax of linear . a + a' form a over a box, for one negative semidefinite form (m, m).

    It starts from the free maximum, which is the answer unless a bound binds. ONNX cannot solve
    for that, so an exported policy starts nearer zero.
    """
    eye = torch.eye(form.shape[0], dtype=form.dtype, device=form.device)
    step = 0.5 / (form.abs().sum(1) + 1e-12)  # diag(1 / step) bounds the curvature
    push, carry = linear * step, eye + 2 * form * step
    exporting = torch.compiler.is_exporting()
    start = push if exporting else push @ torch.linalg.inv_ex((1 + 1e-12) * eye - carry).inverse
    if exporting:  # the inputs of an exported loop must not share memory
        low, high = low.clone(), high.clone()
    best: Tensor = _ascend(start, push, carry, step, low, high)
    return best


@wrap_torch_function(lambda *tensors: tensors)  # so that a replay calls it whole
def _ascend(
    start: Tensor, push: Tensor, carry: Tensor, step: Tensor, low: Tensor, high: Tensor
) -> Tensor:
    """Accelerated projected ascent with restarts, until no action moves by 1e-10."""

    def projected(ahead: Tensor) -> Tensor:
        return torch.clamp(torch.addmm(push, ahead, carry), low, high)

    def moving(count: Tensor, age: Tensor, a: Tensor, ahead: Tensor, new: Tensor) -> Tensor:
        return ((new - a).abs() > 1e-10).any() & (count < 5000)

    def advance(
        count: Tensor, age: Tensor, a: Tensor, ahead: Tensor, new: Tensor
    ) -> tuple[Tensor, ...]:
        move = new - a
        age = (age + 1) * (((new - ahead) * move / step).sum(1, keepdim=True) >= 0)
        ahead = new + age / (age + 3) * move
        return count + 1, age, new.clone(), ahead, projected(ahead)

    a = torch.clamp(start, low, high)
    state: tuple[Tensor, ...] = (
        a.new_zeros(()),
        a.new_zeros(a.shape[0], 1),
        a,
        a.clone(),
        projected(a),
    )
    if torch.compiler.is_exporting():
        return torch.while_loop(moving, advance, state)[-1]  # type: ignore[no-any-return, no-untyped-call]
    while moving(*state):
        state = advance(*state)
    return state[-1]
