"""PyTorch Geometric's aggregations in gnnx (`adapter`), and gnnx's in a PyG model (`layers`).

Importing this package imports PyG, without the warning that it causes in recent torch.
"""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", r"`torch\.jit\.script` is")
    from torch_geometric.data import Data as Data
