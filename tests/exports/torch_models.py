"""Small PyTorch models that use every supported operator between them."""

import torch
from torch import nn
from torch.nn import functional


class Images(nn.Module):
    sample = (3, 10, 9)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(4), nn.ReLU6()
        )
        self.depthwise = nn.Conv2d(4, 4, (3, 1), padding="same", groups=4)
        self.gate = nn.Conv2d(4, 4, 1)
        self.head = nn.Linear(32, 3)

    def forward(self, x):
        x = self.stem((x - 0.5) / 0.25)
        x = x + functional.leaky_relu(self.depthwise(x), 0.2)
        x = x * torch.sigmoid(self.gate(functional.adaptive_avg_pool2d(x, 1)))
        largest = functional.max_pool2d(x, 3, 2, ceil_mode=True)
        mean = functional.avg_pool2d(functional.pad(x, (0, -1)), 3, 2, 1, count_include_pad=False)
        x = torch.cat([largest, 1 - mean], dim=1).mean(dim=2)
        x = functional.dropout(x.view(x.size(0), -1), training=self.training)
        return functional.log_softmax(self.head(x), dim=1)


class Sequence(nn.Module):
    sample = (12, 2)

    def __init__(self):
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv1d(2, 3, 3, stride=2, padding=1), nn.Tanh(), nn.BatchNorm1d(3), nn.MaxPool1d(2)
        )
        self.each = nn.Linear(3, 4)
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(4, 5, bias=False), nn.BatchNorm1d(5))

    def forward(self, x):
        x = self.convolutions(x.transpose(1, 2)).permute(0, 2, 1)
        x = functional.silu(self.each(x))
        x = (x * x.softmax(dim=1)).mean(dim=1, keepdim=True).squeeze(1)
        return self.head(x.clamp(min=-0.1).unsqueeze(-1)).relu()


def seeded(kind):
    """The model in evaluation mode, with batch norms that change their input."""
    torch.manual_seed(1)
    model = kind()
    for part in model.modules():
        if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
            for values in (part.running_mean, part.running_var, part.weight, part.bias):
                values.data.uniform_(0.2, 1)
    return model.eval()
