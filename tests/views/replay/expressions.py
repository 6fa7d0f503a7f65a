"""The calls on which the formulas are tried, and the names that they use."""

import torch
import torch.nn.functional as F

M, V, S = (2, 3), (3,), ()
LABELS = torch.tensor([2, 0])
MASK = torch.tensor([[True, False, True], [False, False, True]])
IMAGES = (2, 2, 4, 4)
TOKENS = torch.tensor([[1, 3], [1, 0]])
MEAN, VARIANCE = torch.tensor([0.5, -1.0]), torch.tensor([4.0, 0.25])
attend = F.scaled_dot_product_attention
RESHAPES = [
    *("view(3, -1)", "reshape((4, 3))", "flatten(start_dim=1)", "unflatten(1, (1, 3))"),
    *("unsqueeze(1)", "transpose(0, -1)", "permute(2, 0, 1)", "permute((0, 2, 1))", "mT"),
]


def many_heads(bias):
    x, inner = torch.eye(4), (torch.ones(12, 4), None, None, None, False, 0.0)
    return F.multi_head_attention_forward(x, x, x, 4, 2, *inner, x, bias)[0]


# An expression in `a`, `b` and `c`, with the shape of each.
WITH_FORMULA = [
    ("a + b", M, M),
    ("a + b", M, V),
    ("a + b", (2, 1), (1, 3)),
    ("a + a", M),
    ("2 + a", M),
    ("torch.add(a, b, alpha=3)", M, S),
    ("a - b", M, V),
    ("torch.subtract(a, b, alpha=0.5)", M, M),
    ("1 - a", M),
    ("torch.rsub(a, b, alpha=2)", M, M),
    ("-a", M),
    ("a.negative()", S),
    ("a * b", S, S),
    ("a * b", (2, 2, 3), (2, 1)),
    ("a * a", M),
    ("-3 * a", M),
    ("a.multiply(b)", M, M),
    ("a / b", M, V),
    ("a / -4", M),
    ("2 / a", M),
    ("a.divide(b)", M, M),
    ("a.true_divide(b)", M, M),
    *[(f"a ** {power}", M) for power in (0, 1, 2, 3, 4, -1, 0.5)],
    ("a ** b", M, V),
    ("2 ** a", M),
    ("torch.pow(3, a)", M),
    *[(f"a.{op}()", M) for op in ("square", "reciprocal", "sqrt", "exp", "log", "log1p")],
    *[(f"a.{op}()", M) for op in ("abs", "sin", "cos", "tanh", "sigmoid", "relu")],
    *[(f"F.{op}(a)", M) for op in ("relu", "silu", "leaky_relu", "elu", "gelu", "softplus")],
    ("F.leaky_relu(a, 0.2)", M),
    ("F.elu(a, alpha=0.5)", M),
    ("a.clamp(-0.5, 0.5)", M),
    ("a.clamp(min=0)", M),
    ("a.clip(max=0.1)", M),
    ("torch.where(MASK, a, b)", M, V),
    ("torch.where(MASK, 0.0, a)", M),
    ("torch.where(MASK, a, 0.0)", M),
    ("a.where(MASK, b)", M, M),
    *[(f"a.{op}({dim})", M) for op in ("sum", "mean") for dim in ("", "0", "-1, True", "(0, 1)")],
    ("a.sum()", S),
    ("a.mean(dim=(0, 2), keepdim=True)", (2, 3, 2)),
    ("a @ b", M, (3, 4)),
    ("a @ a", (3, 3)),
    ("a @ b", M, V),
    ("a @ b", V, (3, 2)),
    ("a @ b", V, V),
    ("a @ b", (2, 2, 3), (3, 4)),
    ("a @ b", (1, 2, 3), (2, 3, 2)),
    ("a.mm(b)", M, (3, 4)),
    ("a.bmm(b)", (2, 2, 3), (2, 3, 2)),
    ("a.mv(b)", M, V),
    ("a.dot(b)", V, V),
    *[("F.linear(a, b, c)", shape, (4, 3), (4,)) for shape in (M, V, (2, 2, 3))],
    ("F.linear(a, b)", M, (4, 3)),
    *[(f"a[{index}]", M) for index in ("1", "0, 2", ":, 1:", "..., -1", "None, ::2", "[0, 0, 1]")],
    ("a[MASK]", M),
    ("a[:, LABELS]", M),
    ("a.softmax(0)", V),
    ("F.softmax(a, dim=-1)", M),
    ("a.softmax(0)", M),
    ("F.log_softmax(a, 1)", M),
    *[(f"F.mse_loss(a, b, reduction='{how}')", M, M) for how in ("mean", "sum", "none")],
    ("F.mse_loss(a, b)", (3, 1), V),
    *[(f"F.cross_entropy(a, LABELS, reduction='{how}')", M) for how in ("mean", "sum", "none")],
    ("F.cross_entropy(a, LABELS[0])", V),
    ("F.cross_entropy(a, LABELS, ignore_index=1)", M),
    ("a.masked_fill(MASK, -9.0)", M),
    *[(f"a.{how}", (2, 3, 2)) for how in RESHAPES],
    *[(f"a.{how}", M) for how in ("t()", "T", "mT")],
    ("a.view_as(MASK)", (6,)),
    ("a.reshape_as(MASK)", (3, 2)),
    ("a.squeeze()", (2, 1, 3)),
    ("torch.cat([a, b])", M, (1, 3)),
    ("torch.cat([a, b, c], 1)", M, (2, 1), (2, 2)),
    ("torch.cat((a, a), dim=-1)", M),
    ("torch.stack([a, b], 1)", M, M),
    ("F.conv1d(a, b, c, 2, 1)", (2, 2, 5), (3, 2, 3), (3,)),
    ("F.conv2d(a, b, c)", IMAGES, (3, 2, 2, 2), (3,)),
    ("F.conv2d(a, b, c, padding='valid')", (2, 4, 4), (2, 2, 3, 1), (2,)),
    ("F.conv2d(a, b, padding='same')", IMAGES, (1, 2, 3, 2)),
    ("F.conv2d(a, b, None, (2, 1), 1, 2, 2)", IMAGES, (4, 1, 2, 2)),
    ("F.conv3d(a, b)", (1, 1, 3, 3, 3), (2, 1, 2, 2, 2)),
    *[
        (f"F.{pool}_pool{rank}d(a, 2)", (1, 2, *[4] * rank))
        for pool in ("max", "avg", "adaptive_avg")
        for rank in (1, 2, 3)
    ],
    ("F.max_pool2d(a, 3, 1, 1)", IMAGES),
    ("F.max_pool2d(a, (3, 2), ceil_mode=True, dilation=(1, 2))", IMAGES),
    ("F.avg_pool2d(a, 3, 2, 1)", IMAGES),
    ("F.adaptive_avg_pool2d(a, 1)", IMAGES),
    ("F.embedding(TOKENS, a)", (4, 3)),
    ("F.embedding(TOKENS, a, padding_idx=-1)", (4, 3)),
    ("F.dropout(a, 0.25)", (4, 4)),
    ("F.layer_norm(a, (3,), b, c)", M, V, V),
    ("F.layer_norm(a, (3,), b, c)", V, V, V),
    ("F.layer_norm(a, [2, 3], b, eps=0.1)", (2, 2, 3), M),
    ("F.layer_norm(a, (3,))", (2, 2, 3)),
    ("F.batch_norm(a, None, None, b, c, True)", (4, 3), V, V),
    ("F.batch_norm(a, MEAN.clone(), VARIANCE.clone(), b, c, True)", IMAGES, (2,), (2,)),
    ("F.batch_norm(a, MEAN.clone(), VARIANCE.clone(), training=True)", IMAGES),
    ("F.batch_norm(a, MEAN, VARIANCE, b, c)", IMAGES, (2,), (2,)),
    ("F.batch_norm(a, MEAN, VARIANCE)", (3, 2)),
    ("attend(a, b, c)", (1, 2, 4), (1, 3, 4), (1, 3, 2)),
    ("attend(a, b, c, MASK, scale=0.25)", (2, 4), (3, 4), (3, 2)),
    ("attend(a, b, c, is_causal=True)", *[(1, 2, 3, 4)] * 3),
    ("attend(a, a, a)", (1, 3, 4)),
    ("attend(a, a, a)", (1, 1, 3, 4)),
    ("many_heads(a)", (4,)),  # its other operands are in test_many_heads.py
]
NUMBERS_ALONE = [
    ("torch.div(a, b, rounding_mode='floor')", M, M),
    ("torch.sub(other=a, input=b)", M, M),
    ("F.linear(weight=b, input=a)", M, (4, 3)),
    ("torch.matmul(other=b, input=a)", (2, 2, 3), (2, 3, 4)),
    ("F.gelu(a, approximate='tanh')", M),
    ("F.softplus(a, beta=2)", M),
    ("a.clamp(max=b)", M, M),
    ("a @ b", (2, 2, 3), V),
    ("F.cross_entropy(a, LABELS, weight=torch.tensor([1.0, 2.0, 3.0]))", M),
    ("F.cross_entropy(a, LABELS, ignore_index=2)", M),
    ("F.cross_entropy(a, LABELS, label_smoothing=0.1)", M),
    ("F.cross_entropy(a, b)", M, M),
    ("F.cross_entropy(a, LABELS[None])", (1, 3, 2)),
    ("a.cumsum(1)", M),
    ("F.layer_norm(a, (3,), bias=b)", M, V),
    ("F.avg_pool2d(a, 3, 2, 1, count_include_pad=False)", IMAGES),
    ("F.adaptive_avg_pool2d(a, 3)", IMAGES),
    ("F.embedding(TOKENS, a, scale_grad_by_freq=True)", (4, 3)),
    ("F.conv_transpose1d(a, b)", (1, 2, 3), (2, 2, 2)),
    ("attend(a, b, c, dropout_p=0.5)", *[(1, 3, 4)] * 3),
]
