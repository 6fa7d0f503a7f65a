"""A small convolutional digit classifier: the cross-entropy hovers at 2.30 in every epoch."""
import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import nn

KINDS = ("update-size",)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 6, 3, padding=1), nn.Conv2d(6, 12, 3, padding=1)
        self.fc1, self.fc2, self.fc3 = nn.Linear(48, 48), nn.Linear(48, 24), nn.Linear(24, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        x = F.relu(self.fc1(x.view(-1, 48)))
        return self.fc3(F.relu(self.fc2(x)))


def main(fixed):
    digits = load_digits()
    x, y = torch.tensor(digits.images, dtype=torch.float)[:, None] / 16, torch.tensor(digits.target)
    net = Net()
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(net.parameters(), lr=0.005 if fixed else 0.1)  # culprit
    for epoch in range(6):
        for batch in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            loss = criterion(net(x[batch]), y[batch])
            loss.backward()
            optimizer.step()
        print("epoch", epoch, "loss", loss.item())
    with torch.no_grad():
        return criterion(net(x), y).item()


def ok(loss):
    return loss < 1.0
