"""The first and the steady training step of a small model in PyTorch, with its losses.

Usage: first_use.py resnet|transformer|flash
Run it natively, and under `cuwhy run --fix` with a PyTorch that lacks code for the GPU (docs/fix.md).
"""

import importlib
import itertools
import json
import statistics
import sys
import time
from typing import Any

torch: Any = importlib.import_module("torch")
nn = torch.nn


def convolution(inputs: int, outputs: int, size: int, stride: int) -> Any:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def block(inputs: int, outputs: int, stride: int) -> Any:
    module = nn.Module()
    module.main = nn.Sequential(
        convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3, 1)
    )
    module.skip = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
    module.forward = lambda x: torch.relu(module.main(x) + module.skip(x))
    return module


def resnet() -> tuple[Any, Any]:
    layers = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for inputs, outputs in ((64, 64), (64, 128), (128, 256), (256, 512)):
        layers += [block(inputs, outputs, outputs // inputs), block(outputs, outputs, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 100)]
    return nn.Sequential(*layers, *head), torch.randn(32, 3, 224, 224)


def transformer() -> tuple[Any, Any]:
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, 0.0, batch_first=True) for _ in range(4)]
    model = nn.Sequential(nn.Embedding(1000, 256), *layers, nn.Flatten(), nn.Linear(256 * 128, 100))
    return model, torch.randint(1000, (32, 128))


def flash() -> tuple[Any, Any]:
    """The transformer in bfloat16, with flash attention."""
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_math_sdp(False)
    model, batch = transformer()
    return model.bfloat16(), batch


def main() -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model, batch = {"resnet": resnet, "transformer": transformer, "flash": flash}[sys.argv[1]]()
    labels = torch.randint(100, (32,))
    optimiser = torch.optim.SGD(model.parameters(), 0.001, 0.9)
    times, losses = [time.perf_counter()], []
    model, batch, labels = model.cuda(), batch.cuda(), labels.cuda()
    for _ in range(50):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        times.append(time.perf_counter())
    steps = [after - before for before, after in itertools.pairwise(times)]
    figures = {"first_s": round(steps[0], 3), "steady_ms": round(statistics.median(steps[5:]) * 1000, 3)}
    print(json.dumps(figures | {"losses": losses[::7]}))


if __name__ == "__main__":
    main()
