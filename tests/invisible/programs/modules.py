"""Correct programs built from modules, optimizers and compilers."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.data import DataLoader, Dataset
from torch.utils.flop_counter import FlopCounterMode

from tests.invisible.programs import parts


def dropout_and_batch_norm(device):
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout(0.2)
    )
    return parts.train(model.to(device), torch.randn(3, 4, 2, 9, 9, device=device))


def recurrent_layers(device):
    lstm = nn.LSTM(4, 5, num_layers=2).to(device)
    packed = nn.utils.rnn.pack_sequence([torch.randn(n, 4, device=device) for n in (4, 3, 2)])
    output, _ = lstm(packed)
    nn.utils.rnn.pad_packed_sequence(output)[0].square().sum().backward()
    return lstm, output.data


def autocast_with_a_scaler(device):
    model = parts.mlp(device)
    optimizer = torch.optim.AdamW(model.parameters())
    # So high that the first steps overflow, and the scaler skips them.
    scaler = torch.amp.GradScaler(device, init_scale=2.0**22, backoff_factor=2.0**-5)
    scales = []
    for batch in torch.randn(5, 6, 4, device=device):
        optimizer.zero_grad()
        with torch.autocast(device, dtype=torch.float16):
            loss = model(batch).float().square().mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    assert scales[0] < 2.0**22 and scales[-1] == scales[-2]
    return model, scales


def autocast_to_bfloat16(device):
    model = parts.mlp(device)
    with torch.autocast(device, dtype=torch.bfloat16):
        output = model(model(torch.randn(6, 4, device=device)))  # the weights' casts are cached
    output.float().square().mean().backward()
    return model, output


def optimizers_of_each_implementation(device):
    results = []
    for implementation in ({"foreach": False}, {"foreach": True}, {"fused": True}):
        model = parts.mlp(device)
        optimizer = torch.optim.Adam(model.parameters(), **implementation)
        results += parts.train(model, torch.randn(2, 3, 4, device=device), optimizer)
        results.append(optimizer.state_dict())
    return results


def optimizer_with_a_closure(device):
    model, batch = parts.mlp(device), torch.randn(6, 4, device=device)
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)

    def closure():
        optimizer.zero_grad()
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        return loss

    return optimizer.step(closure), model


def optimizers_stepped_during_backward(device):
    model = parts.mlp(device)
    optimizers = {parameter: torch.optim.SGD([parameter]) for parameter in model.parameters()}

    def step(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(step)
    for batch in torch.randn(2, 3, 4, device=device):
        model(batch).square().mean().backward()
    return model


def compiled_module(device):
    model = parts.mlp(device)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    return model, parts.train(compiled, torch.randn(2, 3, 4, device=device))[1]


class _Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def module_compiled_in_place(device):
    model = nn.Sequential(parts.mlp(device), _Residual(parts.mlp(device)))
    model[1].compile(backend="aot_eager", fullgraph=True)
    return parts.train(model, torch.randn(2, 3, 4, device=device))


def compiled_function_with_a_graph_break(device):
    @torch.compile(backend="eager")
    def energy(x):
        return x.sin().sum() if x.sum().item() > 0 else x.cos().sum()

    weight = parts.leaf(device, 5)
    energy(weight).backward()
    return weight


def compiled_training_step(device):
    model = parts.mlp(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

    @torch.compile(backend="eager")
    def step(batch):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    for batch in torch.randn(2, 3, 4, device=device):
        step(batch)
    return model


def exported_module(device):
    model, batch = parts.mlp(device), torch.randn(3, 4, device=device)
    exported = torch.export.export(model, (batch,))
    return [str(node.target) for node in exported.graph.nodes], parts.train(model, [batch])


def traced_with_symbolic_shapes(device):
    def slope(x):
        return torch.autograd.grad(x.sin().sum(), x)[0]

    return make_fx(slope, tracing_mode="symbolic")(parts.leaf(device, 3)).code


def control_flow_operator(device):
    weight = parts.leaf(device, 3)
    output = torch.cond(weight.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (weight,))
    output.sum().backward()
    return weight


def _swish(x: torch.Tensor) -> torch.Tensor:
    return x * torch.sigmoid(x)


def _need_torchscript():
    if not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")


def torchscript_function(device):
    _need_torchscript()
    model = parts.mlp(device)
    with torch.jit.optimized_execution(False):  # else results change as it warms up
        output = torch.jit.script(_swish)(model(torch.randn(3, 4, device=device)))
    output.sum().backward()
    return model, output


def torchscript_module(device):
    _need_torchscript()
    with torch.jit.optimized_execution(False):
        model = torch.jit.script(parts.mlp(device))
        return parts.train(model, torch.randn(2, 3, 4, device=device))


def traced_module(device):
    _need_torchscript()
    batches = torch.randn(2, 3, 4, device=device)
    with torch.jit.optimized_execution(False):
        model = torch.jit.trace(parts.mlp(device), batches[0])
        return parts.train(model, batches), [node.kind() for node in model.inlined_graph.nodes()]


def fx_traced_module(device):
    model = torch.fx.symbolic_trace(parts.mlp(device))
    return model.code, parts.train(model, torch.randn(2, 3, 4, device=device))


def _padded_batch(device):
    padding = torch.tensor([[0, 0, 0, 1, 1], [0, 0, 0, 0, 1]], device=device).bool()
    return torch.randn(2, 5, 8, device=device), padding


def transformer_fast_path_in_eval(device):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, device=device).eval()
    encoder = nn.TransformerEncoder(layer, 2).eval()
    attention = nn.MultiheadAttention(8, 2, batch_first=True, device=device).eval()
    tokens, padding = _padded_batch(device)
    with torch.no_grad():
        encoded = encoder(tokens, src_key_padding_mask=padding)
        assert not encoded[padding].any()  # only the fast path leaves zeros there
        single = layer(tokens, src_key_padding_mask=padding)
        return encoded, single, attention(tokens, tokens, tokens, key_padding_mask=padding)


def head_on_a_frozen_transformer_in_eval(device):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, device=device)
    encoder = nn.TransformerEncoder(layer, 2).eval().requires_grad_(False)
    head, (tokens, padding) = nn.Linear(8, 1, device=device), _padded_batch(device)
    scores = head(encoder(tokens, src_key_padding_mask=padding))
    scores.square().mean().backward()
    return head, scores


def transformer_in_training(device):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, device=device)
    tokens, padding = _padded_batch(device)
    output = layer(tokens, src_key_padding_mask=padding)
    (output - tokens).square().mean().backward()
    return layer, output


class _Noise(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return torch.randn(4) * (index + 1)


def data_loader_workers(device):
    loader = DataLoader(_Noise(), batch_size=2, shuffle=True, num_workers=2)
    return parts.train(parts.mlp(device), (batch.to(device) for batch in loader))


def tied_weights(device):
    model = nn.Sequential(nn.Embedding(7, 4), nn.Tanh(), nn.Linear(4, 7)).to(device)
    model[2].weight = model[0].weight
    return parts.train(model, torch.randint(7, (2, 5), device=device))


def lazy_modules(device):
    model = nn.Sequential(nn.LazyLinear(5, bias=False), nn.LazyBatchNorm1d(), nn.LazyLinear(2))
    return parts.train(model.to(device), torch.randn(2, 6, 4, device=device))


def parametrized_weights(device):
    model = parts.mlp(device)
    nn.utils.parametrizations.weight_norm(model[0])
    nn.utils.parametrizations.spectral_norm(model[3])
    return parts.train(model, torch.randn(2, 3, 4, device=device))


def copies_and_checkpoints_of_a_model(device):
    model, _ = parts.train(parts.mlp(device), torch.randn(2, 3, 4, device=device))
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    copies = [copy.deepcopy(model), torch.load(file, weights_only=False)]
    attributes = [sorted(vars(part)) for part in (*model.modules(), *model.parameters())]
    return copies, attributes, b"gradexplorer" in file.getvalue() + pickle.dumps(model)


def conversion_by_swapping_tensors(device):
    model = parts.mlp(device)
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        model.double()
        model.load_state_dict(model.state_dict())
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    return parts.train(model, torch.randn(2, 3, 4, device=device, dtype=torch.float64))


def forward_pass_on_another_thread(device):
    model = parts.mlp(device)
    with ThreadPoolExecutor(1) as pool:
        output = pool.submit(model, torch.randn(3, 4, device=device)).result(180)
    output.square().mean().backward()
    return model, output


def modes_of_the_programs_own(device):
    with torch.device(device):
        model, batch = parts.mlp(device), torch.randn(3, 4)
    with FlopCounterMode(display=False) as counter:
        model(batch).square().mean().backward()
    return model, counter.get_total_flops()


def default_device_set_and_unset(device):
    torch.set_default_device(device)
    try:
        return parts.train(parts.mlp(device), torch.randn(2, 3, 4))
    finally:
        torch.set_default_device(None)
