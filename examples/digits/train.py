"""Train a small neural network on the handwritten digits that come with scikit-learn.

The data are from the UCI set "Optical Recognition of Handwritten Digits" (Alpaydin and Kaynak).
"""

import argparse
import json
import pickle
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--lr", type=float, default=0.003)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    images, labels = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(
        images / 16, labels, test_size=0.25, stratify=labels, random_state=args.seed
    )
    model = MLPClassifier((64,), learning_rate_init=args.lr, batch_size=32, random_state=args.seed)
    for epoch in range(1, args.epochs + 1):
        model.partial_fit(train_x, train_y, classes=range(10))
        if epoch % 10 == 0:
            print(f"epoch {epoch}: loss {model.loss_:.4f}")

    accuracy = model.score(test_x, test_y)
    print(f"test accuracy {accuracy:.3f}")
    Path("model.pkl").write_bytes(pickle.dumps(model))
    Path("metrics.json").write_text(json.dumps({"accuracy": accuracy, "loss": model.loss_}) + "\n")


if __name__ == "__main__":
    main()
