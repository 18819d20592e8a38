"""Teach a small convolutional network the angle of noisy stripes, which workers draw on the fly."""

import argparse
import json
import math
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

SIDE = 24
ANGLES = 8


class Stripes(Dataset):
    def __init__(self, seeds: range) -> None:
        self.seeds = seeds

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        random = torch.Generator().manual_seed(self.seeds[index])
        label = index % ANGLES
        angle, steps = math.pi * label / ANGLES, torch.arange(SIDE)
        across = steps[:, None] * math.cos(angle) + steps * math.sin(angle)
        stripes = torch.sin(across + 2 * math.pi * torch.rand(1, generator=random))
        return stripes + torch.randn(1, SIDE, SIDE, generator=random), label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    train = DataLoader(Stripes(range(2048)), 32, shuffle=True, num_workers=args.workers)
    test = DataLoader(Stripes(range(2048, 2560)), 128, num_workers=args.workers)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 7), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, ANGLES)
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(1, args.epochs + 1):
        for images, labels in train:
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")

    with torch.no_grad():
        right = sum(int((model(x.to(device)).argmax(1).cpu() == y).sum()) for x, y in test)
    accuracy = right / len(test.dataset)
    print(f"test accuracy {accuracy:.3f}")
    torch.save(model.state_dict(), "model.pt")
    Path("metrics.json").write_text(json.dumps({"accuracy": accuracy}) + "\n")


if __name__ == "__main__":
    main()
