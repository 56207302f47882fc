"""PyTorch's EmbeddingBag, into the tank and onto a Vulkan device."""

import numpy as np
import torch

import tank_zoo


def main() -> None:
    torch.manual_seed(0)
    bag = torch.nn.EmbeddingBag(10, 3, mode="sum")
    ids, offsets = torch.tensor([1, 2, 4, 5]), torch.tensor([0, 1])
    tank_zoo.add_torch("bag-torch", bag, (ids, offsets))

    (pooled,) = tank_zoo.run("bag-torch", [ids.numpy(), offsets.numpy()])
    np.testing.assert_allclose(pooled, bag(ids, offsets).detach(), atol=1e-5, rtol=0)
    print(pooled)


if __name__ == "__main__":
    main()
