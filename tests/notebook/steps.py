"""Cells of a small model's training."""

MODEL = """\
encoder, head = nn.Sequential(nn.Linear(4, 8), nn.Tanh()), nn.Linear(8, 1)
optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], 0.05)
x = torch.randn(32, 4)
y = x[:, :1] - x[:, 1:2]
"""
FORWARD = """\
optimizer.zero_grad()
hidden = encoder(x)
loss = F.mse_loss(head(hidden), y)
"""
CUT = FORWARD.replace("head(hidden)", "head(hidden.detach())")
BACKWARD = "loss.backward()"
STEP = "optimizer.step()"
TRAIN = """\
for step in range(100):
    optimizer.zero_grad()
    loss = F.mse_loss(head(encoder(x)), y)
    loss.backward()
    optimizer.step()
"""
STEEP = """\
weight = torch.zeros(3, requires_grad=True)
weight.sqrt().sum().backward()
"""
ALARMS = "[(f.kind, f.location.lineno) for f in run.findings if f.severity != 'note']"
