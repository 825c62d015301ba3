"""Trains a model on seeded data, and prints the losses and times as JSON.

It prints a line once PyTorch is imported, and starts CUDA when standard input ends.
"""

import argparse
import json
import sys
import time

import torch
import torch._dynamo  # Optimisers import this, which is no part of a step.
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

BATCHES, WORDS, LENGTH, WIDTH, HEADS = 4, 4096, 512, 512, 8


def convolution(inputs, outputs, size, stride):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, images):
        return F.relu(self.path(images) + self.shortcut(images))


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    model = nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)
    return model, torch.randn(BATCHES, 32, 3, 224, 224), torch.randint(1000, (BATCHES, 32))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        wide = [nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)]
        self.feed = nn.Sequential(nn.LayerNorm(WIDTH), *wide, nn.Dropout(0.1))

    def forward(self, states):
        heads = self.project(states).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            attended = F.scaled_dot_product_attention(*heads, is_causal=True)
        states = states + self.merge(attended.transpose(1, 2).flatten(2))
        return states + self.feed(states)


def transformer():
    head = [nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS), nn.Flatten(0, 1)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *(Layer() for _ in range(4)), *head)
    text = torch.randint(WORDS, (BATCHES, 32, LENGTH + 1))
    return model, text[..., :-1].contiguous(), text[..., 1:].flatten(1)


def captured(step, *batch):
    """The same step as a CUDA graph."""
    kept, graph, stream = [each.clone() for each in batch], torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        loss = step(*kept)

    def replay(*batch):
        for place, values in zip(kept, batch, strict=True):
            place.copy_(values)
        graph.replay()
        return loss

    return replay


def train(name, model, inputs, targets, options):
    start, device = time.perf_counter(), options.device
    model, inputs, targets = (each.to(device) for each in (model, inputs, targets))
    if name == "resnet18":
        optimiser = torch.optim.SGD(model.parameters(), 0.02, momentum=0.9, weight_decay=1e-4)
    else:
        optimiser = torch.optim.AdamW(model.parameters(), 1e-3, fused=True, capturable=device == "cuda")

    def step(inputs, targets):
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=name == "transformer", cache_enabled=False):
            loss = F.cross_entropy(model(inputs), targets)
        loss.backward()
        optimiser.step()
        return loss.detach()

    losses, seconds = [], []
    for number in range(options.steps + options.graph_steps):
        batch = inputs[number % BATCHES], targets[number % BATCHES]
        if number == options.steps:
            step = captured(step, *batch)
        losses.append(step(*batch).item())
        seconds.append(time.perf_counter() - start)
        start += seconds[-1]
    return {"losses": losses, "seconds": seconds}


def main():
    models = {"resnet18": resnet18, "transformer": transformer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument(
        "--graph-steps", type=int, default=0, help="further steps, as replays of a CUDA graph"
    )
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.manual_seed(1)
    parts = models[options.model]()
    print("ready", flush=True)
    sys.stdin.read()
    print(json.dumps(train(options.model, *parts, options)))


if __name__ == "__main__":
    main()
